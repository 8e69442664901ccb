"""Models from files, modules and servers."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from robustxai.core.errors import InputError
from robustxai.core.extras import require_extra
from robustxai.core.modules import imported

_PICKLES = (".pkl", ".pickle", ".joblib", ".sav")
_KINDS = ".skops, .onnx, a LightGBM text file, an XGBoost .json or .ubj, module:object or a URL"


def load_model(
    source: str | Path, *, trust_pickle: bool = False, trust_types: Sequence[str] = ()
) -> Any:
    """The model in a skops, ONNX, LightGBM or XGBoost file, or that ``"module:object"`` names.

    Loading a pickle or joblib file runs whatever code it holds, so it needs ``trust_pickle``. A
    skops file may hold only the types that skops trusts, and those in ``trust_types``.
    """
    path = Path(source)
    if not path.exists() and re.fullmatch(r"[\w.]+:[\w.]+", str(source)):
        return imported(str(source), Path.cwd())
    try:
        with path.open("rb") as stream:
            start = stream.read(16)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. A model is {_KINDS}.") from None
    suffix = path.suffix.lower()
    try:
        if suffix == ".skops":
            return _skops(path, trust_types)
        if suffix == ".onnx":
            from robustxai.io._onnx import OnnxModel

            return OnnxModel(path)
        if start.split()[:1] == [b"tree"]:
            return _lightgbm(path)
        if start.startswith(b"{"):
            return _xgboost(path)
        if suffix in _PICKLES or start.startswith(b"\x80"):
            return _pickle(path, trust_pickle)
    except InputError:
        raise
    except (Exception, SystemExit) as error:
        cause = str(error).partition("\nStack trace")[0]
        raise InputError(f"Cannot load {path.name}: {type(error).__name__}: {cause}") from error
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


def _pickle(path: Path, trusted: bool) -> Any:
    if not trusted:
        raise InputError(
            f"Loading {path.name} would run any code that its maker put in it. If you trust them, "
            "pass --trust-pickle (trust_pickle=True in Python). An ONNX file needs no trust."
        )
    import joblib

    return joblib.load(path)
