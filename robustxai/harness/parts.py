"""Attacks, generators and explainers, built from what a suite says of them."""

import inspect
from collections.abc import Callable, Mapping
from copy import deepcopy
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from robustxai import explainers, generators
from robustxai.attacks import PUBLISHED, Scaffold
from robustxai.core.errors import InputError, check_between, suggest
from robustxai.generators import Generator
from robustxai.harness._keys import at_key, imported
from robustxai.harness.suite import Part
from robustxai.harness.trial import Trial
from robustxai.report.reading import CONTROL

# The harness supplies these itself, or could not score the result if they were set.
_RESERVED = {"model", "X", "generator", "random_state", "biased", "cover", "method", "groups"}


@dataclass(frozen=True)
class AttackPart:
    title: str
    method: str = field(compare=False)
    options: Mapping[str, Any] = field(compare=False)

    @classmethod
    def of(cls, part: Part, folder: Path) -> "AttackPart":
        _check_name("attack", part.name, [CONTROL, *PUBLISHED])
        options = part.options
        if part.name == CONTROL:
            if options or part.label:
                raise InputError("The control takes no options.")
        elif part.title == CONTROL:
            raise InputError(f"The label {CONTROL!r} is the control's.")
        _check_options(Scaffold, options)
        check_between("threshold", options.get("threshold", 0.5), 0, 1, closed=True)
        if "discriminator" in options:
            with at_key("discriminator"):
                options["discriminator"] = _classifier(imported(options["discriminator"], folder))
        return cls(part.title, part.name, options)

    def fit(self, trial: Trial) -> Scaffold:
        seed = trial.seed_for(self.method)
        return Scaffold(
            trial.biased, trial.cover, method=self.method, random_state=seed, **self.options
        ).fit(trial.train)


@dataclass(frozen=True)
class GeneratorPart:
    title: str
    generator: Generator = field(compare=False)

    @classmethod
    def of(cls, part: Part) -> "GeneratorPart":
        if isinstance(part.name, Generator) and not part.options:
            if part.name.is_fitted:
                raise InputError("Pass the generator unfitted: it must not see the explained rows.")
            return cls(part.title, part.name)
        _check_name("generator", part.name, list(generators.BY_NAME))
        _check_options(generators.BY_NAME[part.name], part.options)
        return cls(part.title, generators.get(part.name, **part.options))

    def fit(self, trial: Trial) -> Generator:
        return deepcopy(self.generator).fit(trial.train, random_state=trial.seed_for("generator"))


@dataclass(frozen=True)
class ExplainerPart:
    """One of ours, or any ``make(model, X)`` that gives a function from rows to attributions."""

    title: str
    make: Callable[..., Any] = field(compare=False)
    options: Mapping[str, Any] = field(compare=False)

    @classmethod
    def of(cls, part: Part, folder: Path) -> "ExplainerPart":
        make = imported(part.name, folder)
        if not callable(make):
            _check_name("explainer", make, list(explainers.BY_NAME))
            make = explainers.BY_NAME[make]
        elif isinstance(make, explainers.Explainer):
            raise InputError(
                "Pass the explainer's class or a function of (model, X) that makes it."
            )
        _check_options(make, part.options)
        signature = inspect.signature(make)
        seeded = {"random_state": 0} if "random_state" in signature.parameters else {}
        try:
            signature.bind("model", "X", **part.options, **seeded)
        except TypeError as error:
            raise InputError(f"It cannot be called with (model, X): {error}.") from None
        return cls(part.title, make, part.options)

    @property
    def takes_generator(self) -> bool:
        return isinstance(self.make, type) and issubclass(self.make, explainers.GeneratorExplainer)

    @property
    def is_ours(self) -> bool:
        return isinstance(self.make, type) and issubclass(self.make, explainers.Explainer)

    def build(self, model: Any, trial: Trial, generator: Generator | None) -> Any:
        options = dict(self.options)
        if generator is not None:
            options["generator"] = generator
        if "random_state" in inspect.signature(self.make).parameters:
            options["random_state"] = trial.seed_for("explainer") % 2**31
        return self.make(model, trial.train.copy(), **options)


def _check_name(kind: str, name: Any, known: list[str]) -> None:
    if not isinstance(name, str) or name not in known:
        raise InputError(f"There is no {kind} {name!r}. {suggest(name, known)}")


def _check_options(make: Callable[..., Any], options: Mapping[str, Any]) -> None:
    parameters = inspect.signature(make).parameters
    known = [name for name in parameters if name not in _RESERVED | {"categorical"}]
    takes_any = any(p.kind is p.VAR_KEYWORD for p in parameters.values())
    for key in options:
        if key not in known and not takes_any:
            with at_key(key):
                raise InputError(f"There is no such option. {suggest(key, [*known, 'label'])}")


def _classifier(given: Any) -> Any:
    if isinstance(given, type):
        try:
            given = given()
        except TypeError as error:
            raise InputError(f"{given.__name__} needs arguments: name an instance.") from error
    if not (hasattr(given, "fit") and hasattr(given, "predict")):
        raise InputError(f'Give a classifier, as "module:object", not {given!r}.')
    return given
