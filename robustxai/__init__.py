"""Test whether a tabular model can fool its explainer, and explain it more robustly."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from robustxai import (
        attacks,
        auditing,
        datasets,
        explainers,
        generators,
        harness,
        integrations,
        io,
        probes,
        repair,
        testing,
        verify,
    )
    from robustxai.auditing import audit
    from robustxai.core import (
        BlackBox,
        BudgetWarning,
        CannotRank,
        InputError,
        ModelError,
        ModelUnavailable,
        ReadWarning,
        RobustXAIError,
        RunError,
        Schema,
    )
    from robustxai.explainers import Explanation, Ime, KernelShap, Lime, RealRows
    from robustxai.harness import leaderboard, run

__all__ = [
    "BlackBox",
    "BudgetWarning",
    "CannotRank",
    "Explanation",
    "Ime",
    "InputError",
    "KernelShap",
    "Lime",
    "ModelError",
    "ModelUnavailable",
    "ReadWarning",
    "RealRows",
    "RobustXAIError",
    "RunError",
    "Schema",
    "attacks",
    "audit",
    "auditing",
    "datasets",
    "explainers",
    "generators",
    "harness",
    "integrations",
    "io",
    "leaderboard",
    "probes",
    "repair",
    "run",
    "testing",
    "verify",
]

_HOMES = {
    "auditing": ("audit",),
    "core": (
        "BlackBox",
        "BudgetWarning",
        "CannotRank",
        "InputError",
        "ModelError",
        "ModelUnavailable",
        "ReadWarning",
        "RobustXAIError",
        "RunError",
        "Schema",
    ),
    "explainers": ("Explanation", "Ime", "KernelShap", "Lime", "RealRows"),
    "harness": ("leaderboard", "run"),
}


def __getattr__(name: str) -> Any:
    # Imported on first use, so that the command line answers --help without loading pandas.
    for home, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"{__name__}.{home}"), name)
    if name in __all__:
        return import_module(f"{__name__}.{name}")
    if name == "__version__":
        return import_module("importlib.metadata").version(__name__)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
