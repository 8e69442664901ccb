"""From a suite to its trials and cells, with every mistake found before any work starts."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TypeVar

from robustxai.attacks import PUBLISHED
from robustxai.attacks.made_rows import like_lime
from robustxai.core.errors import InputError
from robustxai.core.schema import Schema
from robustxai.generators import Marginal
from robustxai.harness._keys import at_key
from robustxai.harness.deployed import Deployed
from robustxai.harness.parts import AttackPart, ExplainerPart, GeneratorPart
from robustxai.harness.suite import Part, Suite
from robustxai.harness.trial import Trial, load_dataset, make_trial
from robustxai.report.reading import CONTROL

P = TypeVar("P", AttackPart, ExplainerPart, GeneratorPart)


@dataclass(frozen=True)
class Cell:
    """What is measured on each trial. The control has no attack."""

    attack: AttackPart | None
    explainer: ExplainerPart
    generator: GeneratorPart | None


def plan(suite: Suite, folder: Path) -> tuple[list[Trial], list[Cell]]:
    """The trials, and the cells to run on each, with a control for every explainer."""
    trials = _trials(suite, folder)
    examples = trials[:: len(suite.seeds)]
    seen: dict[tuple[type, str], Part] = {}

    def each(key: str, parts: list[Part], make: Callable[[Part], P]) -> list[P]:
        made = []
        for i, part in enumerate(parts):
            with at_key(f"{key}[{i}]"):
                made.append(make(part))
                if seen.setdefault((type(made[-1]), part.title), part) != part:
                    raise InputError(f"{part.title!r} names two different things. Set a label.")
        return made

    cells: list[Cell] = []
    for i, grid in enumerate(suite.grid):
        with at_key(f"grid[{i}]"):
            attacks = each("attacks", grid.attacks, partial(_attack, folder, examples))
            explainers = each("explainers", grid.explainers, partial(_explainer, folder, examples))
            generators = each("generators", grid.generators, GeneratorPart.of)
            if "generators" in grid.model_fields_set and not any(
                explainer.takes_generator for explainer in explainers
            ):
                with at_key("generators"):
                    raise InputError("None of this grid's explainers takes a generator.")
        cells += [
            Cell(attack, explainer, generator)
            for explainer in explainers
            for generator in (generators if explainer.takes_generator else [None])
            for attack in [None, *(a for a in attacks if a.method != CONTROL)]
        ]
    return trials, list(dict.fromkeys(cells))


def _trials(suite: Suite, folder: Path) -> list[Trial]:
    trials: list[Trial] = []
    for i, entry in enumerate(suite.datasets):
        with at_key(f"datasets[{i}]"):
            data = load_dataset(entry, folder)
            if any(trial.dataset == data.name for trial in trials):
                raise InputError(f"Two datasets are called {data.name!r}. Set a label.")
        n_held_out = round(suite.held_out * len(data.X))
        if suite.rows > n_held_out:
            raise InputError(
                f"rows: {suite.rows} rows are to be explained, but only {n_held_out} of "
                f"{data.name}'s {len(data.X)} are held out. Lower rows, or raise held_out."
            )
        if len(data.X) - n_held_out < 2:
            raise InputError(f"held_out: This leaves too few of {data.name}'s rows to train on.")
        with at_key(f"datasets[{i}]"):
            trials += [
                make_trial(data, entry, seed=seed, held_out=suite.held_out, folder=folder)
                for seed in suite.seeds
            ]
    return trials


def _attack(folder: Path, examples: list[Trial], part: Part) -> AttackPart:
    attack = AttackPart.of(part, folder)
    if PUBLISHED.get(attack.method) is like_lime:
        for trial in examples:
            if Schema(trial.train).categorical.all():
                raise InputError(f"It needs a numeric column, and {trial.dataset} has none.")
    return attack


def _explainer(folder: Path, examples: list[Trial], part: Part) -> ExplainerPart:
    explainer = ExplainerPart.of(part, folder)
    # Ours check their options, against the table's width too, when they are built.
    for trial in examples if explainer.is_ours and explainer.options else []:
        generator = Marginal().fit(trial.train) if explainer.takes_generator else None
        explainer.build(Deployed(trial.biased, trial.train), trial, generator)
    return explainer
