"""An MLflow model's folder."""

import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import yaml

from robustxai.core.errors import InputError
from robustxai.core.extras import require_extra
from robustxai.core.model.adapters import adapter_for
from robustxai.core.model.adapters.mlflow import SignedAdapter

#: The flavours whose model is one file that we read ourselves, and the key that names the file.
_FILES = {
    "sklearn": "pickled_model",
    "lightgbm": "data",
    "xgboost": "data",
    "catboost": "data",
    "onnx": "data",
}


def load_folder(
    folder: Path,
    trust_pickle: bool,
    trust_types: Sequence[str],
    load_file: Callable[[Path, bool, Sequence[str]], Any],
) -> Any:
    """The flavour's own model with its signature, or else the pyfunc, which runs its maker's code.

    MLflow's own loader imports whatever module the folder names, so it is never used without trust.
    """
    if not (folder / "MLmodel").is_file():
        raise InputError(
            f"{folder} is a folder, but not an MLflow model's: it has no MLmodel file."
        )
    described = yaml.safe_load((folder / "MLmodel").read_bytes())
    for name, key in _FILES.items():
        flavour = described["flavors"].get(name)
        if not flavour or flavour.get("code") or flavour.get("save_format", "cbm") != "cbm":
            continue
        # The folder lists the types to trust, but only someone who trusts the folder may go by it.
        listed = (flavour.get("skops_trusted_types") or []) if trust_pickle else []
        model = load_file(folder / flavour[key], trust_pickle, [*trust_types, *listed])
        signature = json.loads((described.get("signature") or {}).get("inputs") or "[]")
        return SignedAdapter(adapter_for(model), signature, enforced=False)
    if not trust_pickle:
        raise InputError(
            f"Loading {folder.name} would run any code that its maker put in it. If you trust "
            "them, pass --trust-pickle (trust_pickle=True in Python)."
        )
    require_extra("mlflow", "This MLflow model")
    import mlflow.pyfunc

    return mlflow.pyfunc.load_model(str(folder.resolve()))
