"""Attacks, generators and explainers, built from what a suite says of them."""

import inspect
import time
from collections.abc import Callable, Mapping
from copy import deepcopy
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar, cast

from robustxai import explainers, generators
from robustxai.attacks import PUBLISHED, Scaffold
from robustxai.core.errors import InputError, check_between, suggest
from robustxai.generators import Generator
from robustxai.harness._keys import at_key
from robustxai.harness.deployed import Deployed
from robustxai.harness.jobs import Job
from robustxai.harness.modules import imported
from robustxai.harness.split import Split
from robustxai.harness.suite import Part
from robustxai.harness.trial import Trial
from robustxai.report.reading import CONTROL, NO_GENERATOR, PUBLISHED_ROWS

T = TypeVar("T")

SAME = "same"
#: In attack_generators, these name no generator.
ROLES = (PUBLISHED_ROWS, SAME)

# The harness supplies these itself, or could not score the result if they were set.
_RESERVED = {
    *("model", "X", "generator", "random_state"),
    *("biased", "cover", "method", "groups", "categorical"),
}


class Catalogue:
    """Turns a suite's entries into parts by title, and shares each generator's fit on a split."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._seen: dict[tuple[Any, str], Part] = {}
        self._fits: dict[tuple[Split, str], Job] = {}

    def each(
        self,
        key: str,
        parts: list[Part],
        make: Callable[..., T],
        check: Any = None,
        skip: tuple[str, ...] = (),
    ) -> dict[str, T]:
        """What ``make`` makes of each part, once ``check`` has accepted it."""
        made = {}
        for i, part in enumerate(parts):
            if part.name in skip and part == Part(name=part.name):
                continue
            with at_key(f"{key}[{i}]"):
                made[part.title] = make(part, self._folder, **({"roles": skip} if skip else {}))
                if self._seen.setdefault((make, part.title), part) != part:
                    raise InputError(f"{part.title!r} names two different things. Set a label.")
                if check:
                    check(made[part.title])
        return made

    def fit(self, split: Split, title: str, generator: Generator) -> Job:
        job = Job(split, f"fit {title}", fit_generator, (generator,))
        return self._fits.setdefault((split, title), job)


def generator_of(part: Part, folder: Path, roles: tuple[str, ...] = ()) -> Generator:
    """``roles`` are the other words that may stand where this part does."""
    if part.title in (*ROLES, NO_GENERATOR):
        raise InputError(f"{part.title!r} is a reserved word, and cannot name a generator here.")
    given = imported(part.name, folder)
    if isinstance(given, Generator):
        if given.is_fitted:
            raise InputError("Pass the generator unfitted: it must not see the explained rows.")
        if part.options:
            raise InputError("A generator that is built already takes no options. Name its class.")
        return given
    if isinstance(given, str):
        _check_name("generator", given, [*roles, *generators.BY_NAME])
        given = generators.BY_NAME[given]
    if not (isinstance(given, type) and issubclass(given, Generator)):
        raise InputError(f"{part.title} is not a subclass of robustxai.generators.Generator.")
    _check_call(given, (), part.options)
    if inspect.isabstract(given):
        raise InputError(f"{part.title} lacks {' and '.join(sorted(given.__abstractmethods__))}.")
    return given(**part.options)


def fit_generator(split: Split, unfitted: Generator) -> tuple[Generator, float]:
    """The fitted generator, and the seconds that it took."""
    generator, start = deepcopy(unfitted), time.perf_counter()
    generator.fit(split.train, random_state=split.seed_for("generator"))
    return generator, time.perf_counter() - start


@dataclass(frozen=True)
class AttackMaker:
    """A published method's name, or any ``make(biased, cover, X)`` that gives a model."""

    make: Any
    options: Mapping[str, Any]
    #: Applied after fitting, so that several thresholds share one discriminator.
    threshold: float | None = None

    @classmethod
    def of(cls, part: Part, folder: Path) -> "AttackMaker":
        make, options = imported(part.name, folder), part.options
        if part.title == CONTROL or make == CONTROL:
            if part != Part(name=CONTROL):
                raise InputError(f"{CONTROL!r} is the control, which takes no label or options.")
            return cls(CONTROL, {})
        if callable(make):
            _check_call(make, ("biased", "cover") + ("X",) * (not inspect.isclass(make)), options)
            return cls(make, options)
        _check_name("attack", make, [CONTROL, *PUBLISHED])
        _check_call(Scaffold, ("biased", "cover"), options)
        threshold = check_between("threshold", options.pop("threshold", 0.5), 0, 1, closed=True)
        if "discriminator" in options:
            with at_key("discriminator"):
                options["discriminator"] = _classifier(imported(options["discriminator"], folder))
        return cls(make, options, threshold)


def fit_attack(
    trial: Trial, make: Any, options: Mapping[str, Any], fitted: tuple[Generator, float] | None
) -> Any:
    if isinstance(make, str):
        return Scaffold(
            trial.biased,
            trial.cover,
            method=make,
            generator=fitted and fitted[0],
            random_state=trial.seed_for(make),
            **options,
        ).fit(trial.train)
    faces = Deployed(trial.biased, trial.train), Deployed(trial.cover, trial.train)
    options = _seeded(make, options, trial.seed_for("attack"))
    if not inspect.isclass(make):
        if (deployed := make(*faces, trial.train.copy(), **options)) is None:
            raise InputError("The attack must return the model to deploy, not None.")
        return deployed
    model: Any = cast(Any, make)(*faces, **options)
    model.fit(trial.train.copy())
    return model


@dataclass(frozen=True)
class ExplainerMaker:
    """One of ours, or any ``make(model, X)`` that gives a function from rows to attributions."""

    make: Callable[..., Any]
    options: Mapping[str, Any]

    @classmethod
    def of(cls, part: Part, folder: Path) -> "ExplainerMaker":
        make = imported(part.name, folder)
        if not callable(make):
            _check_name("explainer", make, list(explainers.BY_NAME))
            make = explainers.BY_NAME[make]
        elif isinstance(make, explainers.Explainer):
            raise InputError("Pass the explainer's class, or a function of (model, X) to make it.")
        _check_call(make, ("model", "X"), part.options)
        return cls(make, part.options)

    @property
    def takes_generator(self) -> bool:
        return "generator" in inspect.signature(self.make).parameters

    def build(self, model: Any, split: Split, generator: Generator | None) -> Any:
        options = _seeded(self.make, self.options, split.seed_for("explainer"))
        if generator is not None:
            options["generator"] = generator
        return self.make(model, split.train.copy(), **options)

    def try_on(self, split: Split) -> None:
        """Ours check their options, against the table's width too, when they are built."""
        if (
            self.options
            and inspect.isclass(self.make)
            and issubclass(self.make, explainers.Explainer)
        ):
            self.build(lambda rows: [0.0] * len(rows), split, None)


def _seeded(make: Any, options: Mapping[str, Any], seed: int) -> dict[str, Any]:
    takes_seed = "random_state" in inspect.signature(make).parameters
    return {**options, "random_state": seed % 2**31} if takes_seed else dict(options)


def _check_name(kind: str, name: Any, known: list[str]) -> None:
    if not isinstance(name, str) or name not in known:
        raise InputError(f"There is no {kind} {name!r}. {suggest(name, known)}")


def _check_call(make: Any, leading: tuple[str, ...], options: Mapping[str, Any]) -> None:
    signature = inspect.signature(make)
    known = [name for name in signature.parameters if name not in _RESERVED]
    takes_any = any(p.kind is p.VAR_KEYWORD for p in signature.parameters.values())
    for key in options:
        if key not in known and not takes_any:
            with at_key(key):
                raise InputError(f"There is no such option. {suggest(key, [*known, 'label'])}")
    supplied = {name: 0 for name in ("generator", "random_state") if name in signature.parameters}
    try:
        signature.bind(*leading, **options, **supplied)
    except TypeError as error:
        raise InputError(f"It cannot be called with ({', '.join(leading)}): {error}.") from None


def _classifier(given: Any) -> Any:
    if isinstance(given, type):
        _check_call(given, (), {})
        given = given()
    if not (hasattr(given, "fit") and hasattr(given, "predict")):
        raise InputError(f'Give a classifier, as "module:object", not {given!r}.')
    return given
