"""Our generators, plugged into the lime and shap packages themselves."""

from robustxai.integrations._lime import LimeTabularExplainer
from robustxai.integrations._shap import Masker

__all__ = ["LimeTabularExplainer", "Masker"]
