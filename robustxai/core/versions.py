"""The versions that a report was made with."""

from importlib.metadata import version

_PACKAGES = ("robustxai", "lime", "shap", "lightgbm", "scikit-learn", "numpy", "pandas")


def versions() -> dict[str, str]:
    return {package: version(package) for package in _PACKAGES}
