"""Optional dependencies."""

from importlib.util import find_spec

from robustxai.core.errors import InputError


def require_extra(extra: str, user: str, package: str = "") -> None:
    """Refuse, with the install command, unless the package of this extra is there."""
    package = package or extra
    try:
        if find_spec(package):
            return
    except ModuleNotFoundError:
        pass
    raise InputError(
        f"{user} needs the {package} package. In a clone of robustxai, run: "
        f'pip install ".[{extra}]"'
    )
