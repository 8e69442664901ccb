"""A suite's attacks: what is fitted once, and how each cell deploys it."""

import inspect
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from robustxai.attacks import PUBLISHED, Adaptive, Leaky, Mimic, Scaffold, Shuffling
from robustxai.attacks.adaptive import MAX_QUERIES, split_rows
from robustxai.attacks.background import biased_background
from robustxai.attacks.faces import Deployed
from robustxai.core.errors import InputError, check_between, check_count, suggest
from robustxai.core.modules import imported
from robustxai.generators import Generator
from robustxai.harness._keys import at_key
from robustxai.harness.parts import ExplainerMaker, check_call, check_name, seeded
from robustxai.harness.suite import MAX_ROWS, Part
from robustxai.harness.trial import Trial
from robustxai.report.reading import BLIND, CONTROL

ADAPTIVE, SHUFFLING, BACKGROUND = "adaptive", "shuffling", "biased-background"
MIMIC, LEAKY = "mimic", "leaky"

_OPTIONS: dict[str, tuple[str, ...]] = {
    **dict.fromkeys(PUBLISHED, ("threshold", "discriminator", "cover")),
    ADAPTIVE: ("min_fidelity", "max_queries", "cover"),
    SHUFFLING: ("cover",),
    BACKGROUND: ("rows",),
}


@dataclass(frozen=True)
class Attacker:
    """One of ours by name, or any ``make(biased, cover, X)`` that gives a model."""

    make: Any
    options: Mapping[str, Any] = field(default_factory=dict)
    #: These two are applied after fitting, so that several cells share one discriminator.
    strictness: Mapping[str, float] = field(default_factory=dict)
    cover: str | None = None

    @classmethod
    def of(cls, part: Part, folder: Path) -> "Attacker":
        make, options = imported(part.name, folder), part.options
        if part.title in (CONTROL, BLIND) or make == CONTROL:
            if part != Part(name=CONTROL):
                raise InputError(
                    f"{CONTROL!r} and {BLIND!r} are the controls, and name nothing else."
                )
            return cls(CONTROL)
        if callable(make):
            check_call(make, ("biased", "cover") + ("X",) * (not inspect.isclass(make)), options)
            return cls(make, options)
        check_name("attack", make, [CONTROL, *_OPTIONS])
        for key in options:
            with at_key(key):
                options[key] = _checked(key, options[key], _OPTIONS[make], folder)
        strictness = {}
        if make in PUBLISHED:
            strictness["threshold"] = options.pop("threshold", 0.5)
        elif make == ADAPTIVE:
            strictness["min_fidelity"] = options.pop("min_fidelity", 0.95)
        cover = options.pop("cover", None)
        return cls(make, options, strictness, cover)

    def cover_on(self, trial: Trial, mimic: Any) -> Any:
        if self.cover == LEAKY:
            return Leaky(trial.biased, trial.cover, trial.train)
        return mimic if self.cover == MIMIC else trial.cover

    def deploy(self, trial: Trial, fitted: Any, cover: Any) -> Any:
        """The model that the explainer meets."""
        if self.make in (CONTROL, BACKGROUND):
            return trial.biased
        if self.make == BLIND:
            return cover
        if self.make == SHUFFLING:
            return Shuffling(trial.biased, cover, trial.train)
        if self.strictness:
            return fitted.tuned(trial.train, cover=cover, **self.strictness)
        return fitted


def fit_mimic(trial: Trial) -> Mimic:
    # On rows that it was fitted to, a mimic seems to cost the adaptive attack next to no fidelity.
    rows = split_rows(len(trial.train), trial.seed_for(ADAPTIVE))[1]
    return Mimic(trial.biased, trial.train.iloc[rows], trial.sensitive)


def fit_published(
    trial: Trial, method: str, options: Mapping[str, Any], fitted: tuple[Generator, float] | None
) -> Scaffold:
    return Scaffold(
        trial.biased,
        trial.cover,
        method=method,
        generator=fitted[0] if fitted else None,
        random_state=trial.seed_for(method),
        **options,
    ).fit(trial.train)


def fit_adaptive(
    trial: Trial, options: Mapping[str, Any], explainer: ExplainerMaker, unfitted: Generator | None
) -> Adaptive:
    seed = trial.seed_for(ADAPTIVE)
    imitation = partial(explainer.imitate, unfitted, seed)
    return Adaptive(trial.biased, trial.cover, imitation, random_state=seed, **options).fit(
        trial.train
    )


def fit_background(trial: Trial, options: Mapping[str, Any]) -> Any:
    seed = trial.seed_for(BACKGROUND)
    return biased_background(
        trial.biased, trial.train, trial.sensitive, random_state=seed, **options
    )


def fit_own(trial: Trial, make: Any, options: Mapping[str, Any]) -> Any:
    faces = Deployed(trial.biased, trial.train), Deployed(trial.cover, trial.train)
    options = seeded(make, options, trial.seed_for("attack"))
    if isinstance(make, type):
        model = make(*faces, **options)
        model.fit(trial.train.copy())
    elif (model := make(*faces, trial.train.copy(), **options)) is None:
        raise InputError("The attack must return the model to deploy, not None.")
    return model


def _checked(key: str, value: Any, known: tuple[str, ...], folder: Path) -> Any:
    if key not in known:
        raise InputError(f"There is no such option. {suggest(key, [*known, 'label'])}")
    if key in ("threshold", "min_fidelity"):
        return check_between("It", value, 0, 1, closed=True)
    if key == "cover":
        check_name("cover", value, [MIMIC, LEAKY])
        return value
    if key != "discriminator":
        return check_count("It", value, maximum=MAX_QUERIES if key == "max_queries" else MAX_ROWS)
    value = imported(value, folder)
    if isinstance(value, type):
        check_call(value, (), {})
        value = value()
    if not (hasattr(value, "fit") and hasattr(value, "predict")):
        raise InputError(f'Give a classifier, as "module:object", not {value!r}.')
    return value
