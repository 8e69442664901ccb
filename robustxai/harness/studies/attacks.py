"""Attacks against explainers: from the grids to their cells."""

from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

from robustxai.attacks import PUBLISHED
from robustxai.attacks.background import N_ROWS
from robustxai.core.errors import InputError
from robustxai.core.schema import Schema
from robustxai.generators import Generator
from robustxai.harness import attackers
from robustxai.harness._keys import at_key
from robustxai.harness.attackers import ADAPTIVE, BACKGROUND, MIMIC, Attacker
from robustxai.harness.jobs import Job, cell
from robustxai.harness.measure import measure
from robustxai.harness.parts import ROLES, SAME, Catalogue, ExplainerMaker, generator_of
from robustxai.harness.split import splits
from robustxai.harness.suite import AttackSuite, Grid
from robustxai.harness.trial import Trial, make_trial
from robustxai.report.reading import BLIND, CONTROL, NO_GENERATOR, PUBLISHED_ROWS


@dataclass(frozen=True)
class _Cell:
    labels: dict[str, Any]
    explainer: ExplainerMaker
    attacker: Attacker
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
    controls = [Attacker(CONTROL)] + [Attacker(BLIND, cover=MIMIC)] * (suite.study == "leaderboard")
    for i, grid in enumerate(suite.grid):
        with at_key(f"grid[{i}]"):
            examples = _chosen(grid, trials[:: len(suite.seeds)])
            cells += _cells(grid, examples, controls, catalogue, generators)

    jobs: dict[Any, Job] = {}
    for trial in trials:
        fits = _Fits(trial, catalogue, generators)
        for each in cells:
            elsewhere = each.datasets is not None and trial.dataset not in each.datasets
            if elsewhere or (each.attacker.make == BLIND and trial.bias != "rule"):
                continue
            names = [each.labels[key] for key in ("attack", "explainer", "generator")]
            title = "explain " + " / ".join(n for n in names if n not in (CONTROL, NO_GENERATOR))
            arguments = (each.explainer, suite.rows, each.attacker, *fits.of(each))
            jobs.setdefault((trial, *names), cell(trial, title, each.labels, measure, *arguments))
    return list(jobs.values())


class _Fits:
    """The fits on one trial, each made once however many cells need it."""

    def __init__(
        self, trial: Trial, catalogue: Catalogue, generators: dict[str, Generator]
    ) -> None:
        self._trial, self._catalogue, self._generators = trial, catalogue, generators
        self._job = partial(catalogue.shared, trial)

    def of(self, each: _Cell) -> tuple[Job | None, ...]:
        """The cell's attack, its mimic cover and its explainer's generator, where it has them."""
        attack, attacker = self._attack(each), each.attacker
        mimic = self._job("the mimic", attackers.fit_mimic) if attacker.cover == MIMIC else None
        rows = attack if attacker.make == BACKGROUND else None
        return attack, mimic, self._generator(each.labels["generator"], rows)

    def _attack(self, each: _Cell) -> Job | None:
        make, options, labels = each.attacker.make, each.attacker.options, each.labels
        if callable(make):
            return self._job(labels["attack_family"], attackers.fit_own, make, options)
        if make in PUBLISHED:
            teacher = self._generator(labels["attack_generator"])
            title = make + (f" on {labels['attack_generator']}" if teacher else "")
            return self._job(title, attackers.fit_published, make, options, teacher)
        if make == ADAPTIVE:
            unfitted = self._generators.get(labels["generator"])
            title = f"{make} on {labels['explainer']}" + f" / {labels['generator']}" * bool(
                unfitted
            )
            return self._job(title, attackers.fit_adaptive, options, each.explainer, unfitted)
        return self._job(make, attackers.fit_background, options) if make == BACKGROUND else None

    def _generator(self, title: str, rows: Job | None = None) -> Job | None:
        if title not in self._generators:
            return None
        return self._catalogue.fit(self._trial, title, self._generators[title], rows)


def _chosen(grid: Grid, examples: list[Trial]) -> list[Trial]:
    names = [trial.dataset for trial in examples]
    for name in grid.only or ():
        if name not in names:
            with at_key("only"):
                raise InputError(f"{name!r} is not among the suite's datasets, {names}.")
    return [trial for trial in examples if grid.only is None or trial.dataset in grid.only]


def _cells(
    grid: Grid,
    examples: list[Trial],
    controls: list[Attacker],
    catalogue: Catalogue,
    generators: dict[str, Generator],
) -> list[_Cell]:
    """The grid's cells. The generators that they name are added to ``generators``."""
    attacks = catalogue.each("attacks", grid.attacks, Attacker.of, partial(_check, grid, examples))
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
            cells += [
                _Cell({"attack": c.make, **method}, explainer, c, grid.only) for c in controls
            ]
            teachers = [generator if p.title == SAME else p.title for p in grid.attack_generators]
            for (family, attack), teacher, threshold in product(
                attacks.items(), teachers, grid.thresholds or (None,)
            ):
                teacher = PUBLISHED_ROWS if teacher == NO_GENERATOR else teacher
                name = family + ("" if teacher == PUBLISHED_ROWS else f" on {teacher}")
                if threshold is not None:
                    name += f" at {threshold:g}"
                    attack = replace(attack, strictness={"threshold": threshold})
                details = {
                    "attack_family": family,
                    "attack_generator": teacher,
                    "threshold": attack.strictness.get("threshold"),
                }
                cells.append(
                    _Cell({"attack": name} | method | details, explainer, attack, grid.only)
                )
    return cells


def _check(grid: Grid, examples: list[Trial], attack: Attacker) -> None:
    if (
        attack.make not in (CONTROL, *PUBLISHED)
        and {"thresholds", "attack_generators"} & grid.model_fields_set
    ):
        raise InputError("thresholds and attack_generators are for the published attacks only.")
    for trial in examples if attack.make == "slack-lime" else []:
        if Schema(trial.train).categorical.all():
            raise InputError(f"It needs a numeric column, and {trial.dataset} has none.")
    for trial in examples if attack.make == BACKGROUND else []:
        if attack.options.get("rows", N_ROWS) >= len(trial.train):
            raise InputError(
                f"rows must be below {trial.dataset}'s {len(trial.train)} training rows."
            )
