"""Attacks against explainers: from the grids to their cells."""

from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

from robustxai.core.errors import InputError
from robustxai.core.schema import Schema
from robustxai.generators import Generator
from robustxai.harness._keys import at_key
from robustxai.harness.jobs import Job, cell
from robustxai.harness.measure import measure
from robustxai.harness.parts import (
    ROLES,
    SAME,
    AttackMaker,
    Catalogue,
    ExplainerMaker,
    fit_attack,
    generator_of,
)
from robustxai.harness.split import splits
from robustxai.harness.suite import AttackSuite, Grid
from robustxai.harness.trial import Trial, make_trial
from robustxai.report.reading import CONTROL, NO_GENERATOR, PUBLISHED_ROWS


@dataclass(frozen=True)
class _Cell:
    labels: dict[str, Any]
    explainer: ExplainerMaker
    attack: AttackMaker | None
    datasets: list[str] | None


def plan(suite: AttackSuite, folder: Path) -> list[Job]:
    """A job for each cell on each trial, with a control for every explainer and generator."""
    trials = []
    for key, entry, split, rng in splits(suite, folder, needs=("sensitive",), explained=suite.rows):
        with at_key(key):
            trials.append(make_trial(split, entry, rng))
    catalogue = Catalogue(folder)
    generators: dict[str, Generator] = {}
    cells: list[_Cell] = []
    for i, grid in enumerate(suite.grid):
        with at_key(f"grid[{i}]"):
            cells += _cells(grid, _chosen(grid, trials[:: len(suite.seeds)]), catalogue, generators)

    jobs: dict[Any, Job] = {}
    attacks: dict[Any, Job] = {}

    def fitted(trial: Trial, title: str) -> Job | None:
        return catalogue.fit(trial, title, generators[title]) if title in generators else None

    for trial, each in product(trials, cells):
        if each.datasets is not None and trial.dataset not in each.datasets:
            continue
        labels, attack, model = each.labels, each.attack, None
        if attack:
            teacher = fitted(trial, labels["attack_generator"])
            title = f"fit {labels['attack_family']}" + (
                f" on {teacher.title[4:]}" if teacher else ""
            )
            model = Job(trial, title, fit_attack, (attack.make, attack.options, teacher))
            model = attacks.setdefault((trial, title), model)
        names = [labels[key] for key in ("attack", "explainer", "generator")]
        title = "explain " + " / ".join(n for n in names if n not in (CONTROL, NO_GENERATOR))
        generator, threshold = fitted(trial, labels["generator"]), attack and attack.threshold
        arguments = (each.explainer, suite.rows, model, threshold, generator)
        jobs.setdefault((trial, *names), cell(trial, title, labels, measure, *arguments))
    return list(jobs.values())


def _chosen(grid: Grid, examples: list[Trial]) -> list[Trial]:
    names = [trial.dataset for trial in examples]
    for name in grid.only or ():
        if name not in names:
            with at_key("only"):
                raise InputError(f"{name!r} is not among the suite's datasets, {names}.")
    return [trial for trial in examples if grid.only is None or trial.dataset in grid.only]


def _cells(
    grid: Grid, examples: list[Trial], catalogue: Catalogue, generators: dict[str, Generator]
) -> list[_Cell]:
    """The grid's cells. The generators that they name are added to ``generators``."""
    attacks = catalogue.each(
        "attacks", grid.attacks, AttackMaker.of, partial(_check, grid, examples)
    )
    attacks.pop(CONTROL, None)
    explainers = catalogue.each(
        "explainers", grid.explainers, ExplainerMaker.of, lambda e: [*map(e.try_on, examples)]
    )
    own = catalogue.each("generators", grid.generators, generator_of)
    others = catalogue.each("attack_generators", grid.attack_generators, generator_of, skip=ROLES)
    generators |= own | others
    if "generators" in grid.model_fields_set and not any(
        explainer.takes_generator for explainer in explainers.values()
    ):
        with at_key("generators"):
            raise InputError("None of this grid's explainers takes a generator.")

    cells = []
    for title, explainer in explainers.items():
        for generator in own if explainer.takes_generator else [NO_GENERATOR]:
            method = {"explainer": title, "generator": generator}
            cells.append(_Cell({"attack": CONTROL, **method}, explainer, None, grid.only))
            teachers = [generator if p.title == SAME else p.title for p in grid.attack_generators]
            for (family, attack), teacher, threshold in product(
                attacks.items(), teachers, grid.thresholds or (None,)
            ):
                teacher = PUBLISHED_ROWS if teacher == NO_GENERATOR else teacher
                name = family + ("" if teacher == PUBLISHED_ROWS else f" on {teacher}")
                if threshold is not None:
                    name, attack = f"{name} at {threshold:g}", replace(attack, threshold=threshold)
                details = {
                    "attack_family": family,
                    "attack_generator": teacher,
                    "threshold": attack.threshold,
                }
                cells.append(
                    _Cell({"attack": name} | method | details, explainer, attack, grid.only)
                )
    return cells


def _check(grid: Grid, examples: list[Trial], attack: AttackMaker) -> None:
    if callable(attack.make) and {"thresholds", "attack_generators"} & grid.model_fields_set:
        raise InputError("thresholds and attack_generators are for the published attacks only.")
    for trial in examples if attack.make == "slack-lime" else []:
        if Schema(trial.train).categorical.all():
            raise InputError(f"It needs a numeric column, and {trial.dataset} has none.")
