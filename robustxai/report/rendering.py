"""Pages that load nothing and run no script, and in which users' text stays text."""

from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from robustxai.core.versions import versions


def render(template: str, **values: Any) -> str:
    templates = Environment(
        loader=PackageLoader("robustxai.report"), autoescape=True, undefined=StrictUndefined
    )
    made_with = ", ".join(f"{package} {version}" for package, version in versions().items())
    return templates.get_template(template).render(versions=made_with, **values)
