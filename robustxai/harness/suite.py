"""The suite format."""

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar, get_args

import pandas as pd
from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    InstanceOf,
    ValidationError,
    model_validator,
)

from robustxai.core.errors import InputError, suggest
from robustxai.core.modules import PACKAGE
from robustxai.report.protection import mark_input

T = TypeVar("T")

_MAX_BYTES = 2**20
_MAX_LISTED = 1000
MAX_ROWS = 1_000_000


def _distinct(values: list[int]) -> list[int]:
    if len(set(values)) < len(values):
        raise ValueError("Each seed may be listed once")
    return values


Listed = Annotated[list[T], Field(min_length=1, max_length=_MAX_LISTED)]
Rows = Annotated[int, Field(ge=1, le=MAX_ROWS)]
Repeats = Annotated[int, Field(ge=1, le=1000)]
Share = Annotated[float, Field(gt=0, lt=1)]


class _Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True)


class Part(_Section):
    """An attack, explainer or generator: a name or object, or a table of that and its options."""

    model_config = ConfigDict(extra="allow")
    name: Any
    label: str | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_name(cls, value: Any) -> Any:
        return value if isinstance(value, Mapping | Part) else {"name": value}

    @property
    def options(self) -> dict[str, Any]:
        return dict(self.model_extra or {})

    @property
    def title(self) -> str:
        """What results call it: its label, or its name and options."""
        name = self.name
        if not isinstance(name, str):
            own = getattr(name, "name", None)
            name = own if isinstance(own, str) else getattr(name, "__name__", type(name).__name__)
        options = ", ".join(
            f"{key}={str(value).rpartition(':')[2]}" for key, value in self.options.items()
        )
        return self.label or (f"{name}({options})" if options else name)


class DatasetEntry(_Section):
    """A bundled ``table``, a file at ``path`` or, from Python, a ``frame``; and its rules."""

    table: str | None = None
    path: str | None = None
    frame: InstanceOf[pd.DataFrame] | None = None
    label: str | None = None
    sensitive: str | None = None
    target: str | None = None
    drop: list[str] = []
    categorical: list[str] = []
    sheet: str | None = None
    encoding: str | None = None
    decimal: Literal[".", ","] | None = None
    biased: Any = None
    cover: Any = None

    @model_validator(mode="before")
    @classmethod
    def _from_name(cls, value: Any) -> Any:
        return {"table": value} if isinstance(value, str) else value

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if sum(source is not None for source in (self.table, self.path, self.frame)) != 1:
            raise ValueError("Give either table or path (or, from Python, frame)")
        return self

    def file(self, folder: Path) -> Path | None:
        """Where ``path`` leads from the suite's folder."""
        return None if self.path is None else folder / Path(self.path).expanduser()


class Grid(_Section):
    """Every attack against every explainer, ours with every generator."""

    attacks: Listed[Part]
    explainers: Listed[Part]
    generators: Listed[Part] = [Part(name="marginal")]
    attack_generators: Listed[Part] = [Part(name="published")]
    thresholds: Listed[Annotated[float, Field(ge=0, le=1)]] | None = None
    only: Listed[str] | None = None


class Suite(_Section):
    """What every study has: each of its cells runs on each dataset, with each seed."""

    study: str
    title: str
    datasets: Listed[DatasetEntry]
    rows: Rows = 30
    seeds: Annotated[Listed[Annotated[int, Field(ge=0)]], AfterValidator(_distinct)] = [0]
    held_out: Share = 0.1


class AttackSuite(Suite):
    study: Literal["attacks", "leaderboard", "detection"] = "attacks"
    title: str = "Attacks against explainers"
    grid: Listed[Grid]


class LeaderboardSuite(AttackSuite):
    title: str = "Explainers by their worst case"


Honest = Literal["linear", "boosted", "tree", "rbf-svm", "naive-bayes", "neural", "noisy"]


class DetectionSuite(AttackSuite):
    title: str = "The audit against attacks and honest models"
    honest: list[Honest] = list(get_args(Honest))
    repeats: Repeats = 1
    alpha: Annotated[float, Field(gt=0, lt=0.5)] = 0.01


class ReportCardSuite(Suite):
    study: Literal["report-card"]
    title: str = "Generator report card"
    generators: Listed[Part]
    rows: Annotated[int, Field(ge=20, le=MAX_ROWS)] = 100
    held_out: Share = 0.3


class DriftSuite(Suite):
    study: Literal["drift"]
    title: str = "How far generators move an honest model's explanation"
    generators: Listed[Part]
    explainers: Listed[Part] = [Part(name="kernel-shap"), Part(name="ime")]


Family = Literal["naive-bayes", "linear-svm", "random-forest", "network"]


class ConvergenceSuite(Suite):
    study: Literal["convergence"]
    title: str = "IME against its convergence formula"
    models: Listed[Family] = list(get_args(Family))
    errors: Listed[Annotated[float, Field(gt=0)]] = [0.02, 0.01, 0.005]
    confidence: Share = 0.95
    background: Rows = 500
    repeats: Repeats = 10


_STUDIES: dict[str, type[Suite]] = {
    "attacks": AttackSuite,
    "leaderboard": LeaderboardSuite,
    "detection": DetectionSuite,
    "report-card": ReportCardSuite,
    "drift": DriftSuite,
    "convergence": ConvergenceSuite,
}


def load_suite(source: str | Path | Mapping[str, Any] | Suite | None) -> tuple[Suite, Path]:
    """The suite, and the folder that its paths start from.

    ``source`` is a TOML file, a shipped suite's name, or the same keys in a dict. ``None`` is the
    demo.
    """
    if isinstance(source, Suite):
        return source, Path.cwd()
    if isinstance(source, Mapping):
        return _validate(dict(source)), Path.cwd()
    shipped = _shipped()
    path = shipped["demo"] if source is None else Path(source)
    if not path.is_file():
        if str(source) not in shipped:
            raise InputError(f"There is no suite file {str(source)!r}. {suggest(source, shipped)}")
        path = shipped[str(source)]
    mark_input(path)
    if path.stat().st_size > _MAX_BYTES:
        raise InputError(f"{path} is too large for a suite, which has at most 1 MB.")
    try:
        keys = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError, RecursionError) as error:
        raise InputError(f"{path} cannot be read as TOML: {error}") from None
    return _validate(keys), path.resolve().parent


def _shipped() -> dict[str, Path]:
    # The build copies the suites into the wheel. In a checkout they lie beside the package.
    root = PACKAGE / "suites" if (PACKAGE / "suites").is_dir() else PACKAGE.parent
    files = [*(root / "attacks").glob("*.toml"), *(root / "generators").glob("*.toml")]
    return {path.stem: path for path in sorted(files)}


def _validate(keys: dict[str, Any]) -> Suite:
    study = keys.get("study", "attacks")
    if not isinstance(study, str) or study not in _STUDIES:
        raise InputError(f"study: There is no study {study!r}. {suggest(study, _STUDIES)}")
    try:
        return _STUDIES[study].model_validate(keys)
    except ValidationError as error:
        problems = (_describe(problem, _STUDIES[study]) for problem in error.errors())
        raise InputError("\n".join(problems)) from None


def _describe(problem: Any, kind: type[Suite]) -> str:
    place = problem["loc"]
    key = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in place)[1:]
    if problem["type"] == "extra_forbidden":
        if len(place) > 1 and place[-1] != "grid" and place[-1] in kind.model_fields:
            return f"{key}: This key belongs at the top of the file, above every [[...]] line."
        section = kind if len(place) == 1 else Grid if place[0] == "grid" else DatasetEntry
        return f"{key}: There is no such key. {suggest(place[-1], section.model_fields)}"
    if problem["type"] == "missing":
        return f"{key}: This key is needed."
    if problem["type"] == "too_long":
        return f"{key}: At most {_MAX_LISTED:,} may be listed, not {len(problem['input']):,}."
    if place == ("grid",) and problem["type"] == "list_type":
        return "grid: Write [[grid]], with two pairs of brackets."
    return f"{key}: {problem['msg'].removeprefix('Value error, ')}."
