"""Optional dependencies."""

from importlib.util import find_spec

from robustxai.core.errors import InputError


def require_extra(extra: str, user: str) -> None:
    """Refuse, with the install command, unless the package of this extra is there."""
    try:
        if find_spec(extra):
            return
    except ModuleNotFoundError:
        pass
    raise InputError(
        f'{user} needs the {extra} package. In a clone of robustxai, run: pip install ".[{extra}]"'
    )
