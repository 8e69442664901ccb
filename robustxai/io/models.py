"""Models from files, modules and servers."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from robustxai.core.errors import InputError
from robustxai.core.extras import require_extra
from robustxai.core.modules import imported

_PICKLES = (".pkl", ".pickle", ".joblib", ".sav")
_KINDS = (
    ".skops, .onnx, .cbm, a LightGBM text file, an XGBoost .json or .ubj, an MLflow folder, "
    "module:object or a URL"
)


def load_model(
    source: str | Path, *, trust_pickle: bool = False, trust_types: Sequence[str] = ()
) -> Any:
    """Load a model from a file, from an MLflow folder, or from a module.

    Parameters
    ----------
    source : str or Path
        A skops, ONNX, LightGBM, XGBoost, CatBoost, pickle or joblib file, an MLflow model's folder,
        or ``"module:object"``. For a URL, use ``Endpoint``.
    trust_pickle : bool, default False
        Whether to load a pickle or a joblib file, or an MLflow model that holds one or has code of
        its own. Loading those runs whatever code their maker put in them.
    trust_types : sequence of str, default ()
        The types that a skops file may hold, besides those that skops trusts.

    Returns
    -------
    object
        A model that every explainer, probe and audit takes.

    Raises
    ------
    InputError
        If it cannot be loaded, needs trust that was not given, or needs a package that is absent.

    Examples
    --------
    >>> import joblib
    >>> from sklearn.linear_model import LinearRegression
    >>> import robustxai as rx
    >>> _ = joblib.dump(LinearRegression().fit([[0], [1]], [1, 3]), "model.joblib")
    >>> model = rx.io.load_model("model.joblib", trust_pickle=True)
    >>> model.predict([[2]]).round(6).tolist()
    [5.0]
    """
    path = Path(source)
    if not path.exists() and re.fullmatch(r"[\w.]+:[\w.]+", str(source)):
        return imported(str(source), Path.cwd())
    try:
        if path.is_dir() or path.name == "MLmodel":
            from robustxai.io._mlflow import load_folder

            folder = path if path.is_dir() else path.parent
            return load_folder(folder, trust_pickle, trust_types, _load_file)
        return _load_file(path, trust_pickle, trust_types)
    except InputError:
        raise
    except (Exception, SystemExit) as error:
        cause = str(error).partition("\nStack trace")[0]
        raise InputError(f"Cannot load {path.name}: {type(error).__name__}: {cause}") from error


def _load_file(path: Path, trust_pickle: bool, trust_types: Sequence[str]) -> Any:
    try:
        with path.open("rb") as stream:
            start = stream.read(16)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. A model is {_KINDS}.") from None
    suffix = path.suffix.lower()
    if suffix == ".skops":
        return _skops(path, trust_types)
    if suffix == ".onnx":
        from robustxai.core.model.adapters.onnx import OnnxAdapter

        return OnnxAdapter(path)
    if start.startswith(b"CBM1"):
        return _catboost(path)
    if start.split()[:1] == [b"tree"]:
        return _lightgbm(path)
    if start.startswith(b"{"):
        return _xgboost(path)
    if suffix in _PICKLES or start.startswith(b"\x80"):
        return _pickle(path, trust_pickle)
    raise InputError(f"{path.name} is no kind of model that can be loaded. Give {_KINDS}.")


def _skops(path: Path, trusted: Sequence[str]) -> Any:
    require_extra("skops", "A skops file")
    import skops.io

    if unknown := [t for t in skops.io.get_untrusted_types(file=path) if t not in trusted]:
        raise InputError(
            f"{path.name} holds types that could run code: {', '.join(unknown)}. If you trust "
            "each, name it with --trust-type (trust_types= in Python)."
        )
    return skops.io.load(path, trusted=list(trusted))


def _lightgbm(path: Path) -> Any:
    import lightgbm

    text = path.read_text(encoding="utf-8")  # LightGBM cannot parse a file that has gained CR LF
    if "\nend of parameters" not in text:  # LightGBM itself would abort the process
        raise InputError(f"{path.name} is cut short.")
    return lightgbm.Booster(model_str=text)


def _xgboost(path: Path) -> Any:
    require_extra("xgboost", "An XGBoost file")
    import xgboost

    return xgboost.Booster(model_file=bytearray(path.read_bytes()))


def _catboost(path: Path) -> Any:
    require_extra("catboost", "A CatBoost file")
    import catboost

    from robustxai.core.model.adapters.catboost import is_classifier

    classifies = is_classifier(catboost.CatBoost().load_model(str(path)))
    kind = catboost.CatBoostClassifier if classifies else catboost.CatBoostRegressor
    return kind().load_model(str(path))


def _pickle(path: Path, trusted: bool) -> Any:
    if not trusted:
        raise InputError(
            f"Loading {path.name} would run any code that its maker put in it. If you trust them, "
            "pass --trust-pickle (trust_pickle=True in Python, or that key in a suite's dataset). "
            "An ONNX file needs no trust."
        )
    import joblib

    return joblib.load(path)
