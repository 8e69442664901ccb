"""Explainers: ours, which take any generator, and the lime and shap packages as baselines."""

from robustxai.explainers.base import Explainer, GeneratorExplainer
from robustxai.explainers.explanation import Explanation
from robustxai.explainers.ime import Ime
from robustxai.explainers.kernel_shap import KernelShap
from robustxai.explainers.lime import Lime
from robustxai.explainers.real_rows import RealRows
from robustxai.explainers.stock import StockIme, StockLime, StockShap

__all__ = [
    "BY_NAME",
    "Explainer",
    "Explanation",
    "GeneratorExplainer",
    "Ime",
    "KernelShap",
    "Lime",
    "RealRows",
    "StockIme",
    "StockLime",
    "StockShap",
]

BY_NAME: dict[str, type[Explainer]] = {
    kind.name: kind for kind in (Lime, KernelShap, Ime, RealRows, StockLime, StockShap, StockIme)
}
