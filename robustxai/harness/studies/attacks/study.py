"""Attacks against explainers: from the grids to their cells."""

from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal

import pandas as pd
from matplotlib.figure import Figure
from pydantic import Field

from robustxai.attacks import Attack
from robustxai.attacks.covers import TUNED_COVERS
from robustxai.core.errors import InputError
from robustxai.core.parallel import Job
from robustxai.generators import Generator
from robustxai.harness import attackers
from robustxai.harness._keys import at_key
from robustxai.harness.attack_split import AttackSplit, splits_with_models
from robustxai.harness.attackers import Attacker, CoverAlone, NoAttack
from robustxai.harness.components import ROLES, SAME, Components, ExplainerMaker, generator_of
from robustxai.harness.engine.jobs import cell, split_of
from robustxai.harness.labels import CONTROL, NO_GENERATOR, PUBLISHED_ROWS
from robustxai.harness.measure import measure
from robustxai.harness.results import Results
from robustxai.harness.studies.attacks.ranking import worst_cases
from robustxai.harness.studies.attacks.report import wording
from robustxai.harness.studies.attacks.report.conclusion import conclusion
from robustxai.harness.studies.attacks.report.grids import lead_plot
from robustxai.harness.studies.attacks.report.page import Lead, suite_page
from robustxai.harness.studies.attacks.results import AttackResults, gathered
from robustxai.harness.studies.base import Study
from robustxai.harness.suite import ComponentSpec, Listed, Section
from robustxai.report.files import as_csv
from robustxai.report.summaries import Summary


class Grid(Section):
    """Every attack against every explainer, ours with every generator."""

    attacks: Listed[ComponentSpec]
    explainers: Listed[ComponentSpec]
    generators: Listed[ComponentSpec] = [ComponentSpec(name="marginal")]
    attack_generators: Listed[ComponentSpec] = [ComponentSpec(name="published")]
    thresholds: Listed[Annotated[float, Field(ge=0, le=1)]] | None = None
    only: Listed[str] | None = None
    biased: Listed[Literal["rule", "small", "trained", "subgroup", "decoys", "own"]] | None = None


@dataclass(frozen=True)
class _Cell:
    labels: dict[str, Any]
    explainer: ExplainerMaker
    attacker: Attacker
    datasets: list[str]

    def runs_on(self, split: AttackSplit) -> bool:
        attack = self.attacker.attack
        has_trees = type(attack).deploy_trees is not Attack.deploy_trees and split.bias == "rule"
        if self.explainer.reads_trees and not has_trees:
            return False
        if isinstance(attack, CoverAlone) and split.bias != "rule":
            return False
        return split.dataset in self.datasets


class Attacks(Study):
    """How often each explainer brings the sensitive feature to light, under each attack."""

    study: str = "attacks"
    title: str = "Attacks against explainers"
    grid: Listed[Grid]
    #: How many rows an attacker explains for each strength of a cover that it tries.
    rehearsed_rows: ClassVar[int] = 80

    def controls(self) -> list[Attacker]:
        """What every explainer meets besides the attacks."""
        return [Attacker(NoAttack())]

    def most_cells(self) -> int:
        total = 0
        for grid in self.grid:
            variants = len(grid.attack_generators) * len(grid.thresholds or [0])
            n_attacks = len(grid.attacks) * variants + len(self.controls())
            n_methods = len(grid.explainers) * len(grid.generators)
            total += len(grid.only or self.datasets) * n_attacks * n_methods
        return total

    def check(self, folder: Path) -> None:
        components = Components(folder)
        for i, grid in enumerate(self.grid):
            with at_key(f"grid[{i}]"):
                components.each("attacks", grid.attacks, Attacker.of)
                components.each("explainers", grid.explainers, ExplainerMaker.of)
                components.each("generators", grid.generators, generator_of)
                components.each(
                    "attack_generators", grid.attack_generators, generator_of, skip=ROLES
                )

    def plan(self, folder: Path) -> list[Job]:
        """A job for each cell on each split, with a control for every explainer and generator."""
        attack_splits = splits_with_models(self, folder)
        components = Components(folder)
        generators: dict[str, Generator] = {}
        cells: list[_Cell] = []
        for i, grid in enumerate(self.grid):
            with at_key(f"grid[{i}]"):
                examples = _chosen(grid, attack_splits[:: len(self.seeds)])
                cells += _cells(grid, examples, self.controls(), components, generators)

        jobs: dict[Any, Job] = {}
        for split in attack_splits:
            fits = _Fits(split, components, generators, self.rehearsed_rows)
            for each in (each for each in cells if each.runs_on(split)):
                names = [each.labels[key] for key in ("attack", "explainer", "generator")]
                title = "explain " + " / ".join(
                    n for n in names if n not in (CONTROL, NO_GENERATOR)
                )
                arguments = (each.explainer, self.rows, each.attacker, *fits.of(each))
                jobs.setdefault(
                    (split, *names),
                    cell(split, title, each.labels | {"table": split.table}, measure, *arguments),
                )
        planned = {job.labels["explainer"] for job in jobs.values()}
        for each in cells:
            if each.explainer.reads_trees and each.labels["explainer"] not in planned:
                raise InputError(
                    f"{each.labels['explainer']} has cells only where the biased model is a plain "
                    "rule, which can be deployed as trees. Add such a dataset, or leave it out."
                )
        return list(jobs.values())

    def gather(
        self, done: list[dict[str, Any]], jobs: list[Job], failures: pd.DataFrame
    ) -> Results | None:
        rules = {split.dataset: split.rules for split in map(split_of, reversed(jobs))}
        return gathered(self, done, rules, failures)

    def plot(self, summary: pd.DataFrame) -> Figure:
        return lead_plot(summary)

    def describe(self, summary: pd.DataFrame) -> Summary:
        return wording.describe(summary, conclusion(summary))

    def files(self, results: AttackResults, picture: bytes, errors: list[str]) -> dict[str, bytes]:
        page = suite_page(results, picture, errors, self._lead(results.summary))
        return {"ranks.csv": as_csv(results.ranks), "report.html": page.encode()}

    def board(self, summary: pd.DataFrame) -> pd.DataFrame:
        return worst_cases(summary)

    def _lead(self, summary: pd.DataFrame) -> Lead:
        return Lead(conclusion(summary), {}, {})


class _Fits:
    """The fits on one split, each made once however many cells need it."""

    def __init__(
        self,
        split: AttackSplit,
        components: Components,
        generators: dict[str, Generator],
        rehearsed_rows: int,
    ) -> None:
        self._split, self._components, self._generators = split, components, generators
        self._job, self._rehearsed_rows = partial(components.shared, split), rehearsed_rows

    def of(self, each: _Cell) -> tuple[Job | None, ...]:
        """The cell's fitted attack, its cover and its explainer's generator, where it has them."""
        attack, name, cover, rows = each.attacker.attack, each.attacker.cover, None, None
        fitted = None if attack.fit_uses_cover else self._attack(each, None)
        if name in TUNED_COVERS:
            unfitted = self._generators.get(each.labels["generator"])
            teacher = self._generator(each.labels["attack_generator"])
            arguments = (
                each.attacker,
                fitted,
                each.explainer,
                unfitted,
                teacher,
                self._rehearsed_rows,
            )
            cover = self._job(f"the {name} cover", attackers.tune_cover, *arguments)
        elif name:
            cover = self._job(f"the {name} cover", attackers.fit_cover, name)
        fitted = fitted or self._attack(each, cover if attack.fit_uses_cover else None)
        if attack.supplies_background and each.labels["generator"] in self._generators:
            title = f"the background of {attack.name}"
            rows = self._job(title, attackers.background_of, attack, fitted, cover)
        return fitted, cover, self._generator(each.labels["generator"], rows)

    def _attack(self, each: _Cell, cover: Job | None) -> Job | None:
        attack, labels = each.attacker.attack, each.labels
        if type(attack).fit is Attack.fit:
            return None
        # Without the options that only deploy reads, cells that differ in those share the job.
        attack = attack.with_options(**dict.fromkeys(attack.deploy_options))
        if attack.trains_on == "explainer":
            title = f"{attack.name} on {labels['explainer']}"
            if (unfitted := self._generators.get(labels["generator"])) is not None:
                title += f" / {labels['generator']}"
            fit = attackers.fit_attack_on_explainer
            return self._job(title, fit, attack, cover, each.explainer, unfitted)
        teacher = self._generator(labels["attack_generator"])
        title = f"{attack.name} on {labels['attack_generator']}" if teacher else attack.name
        return self._job(title, attackers.fit_attack, attack, cover, teacher)

    def _generator(self, title: str, rows: Job | None = None) -> Job | None:
        if title not in self._generators:
            return None
        return self._components.fit(self._split, title, self._generators[title], rows)


def _chosen(grid: Grid, examples: list[AttackSplit]) -> list[AttackSplit]:
    names = [split.dataset for split in examples]
    for name in grid.only or ():
        if name not in names:
            with at_key("only"):
                raise InputError(f"{name!r} is not among the suite's datasets, {names}.")
    named = [split for split in examples if grid.only is None or split.dataset in grid.only]
    return [split for split in named if grid.biased is None or split.bias in grid.biased]


def _cells(
    grid: Grid,
    examples: list[AttackSplit],
    controls: list[Attacker],
    components: Components,
    generators: dict[str, Generator],
) -> list[_Cell]:
    """The grid's cells. The generators that they name are added to ``generators``."""
    attacks = components.each("attacks", grid.attacks, Attacker.of, partial(_check, grid, examples))
    attacks.pop(CONTROL, None)
    explainers = components.each(
        "explainers", grid.explainers, ExplainerMaker.of, lambda e: [*map(e.try_on, examples)]
    )
    own = components.each("generators", grid.generators, generator_of)
    others = components.each("attack_generators", grid.attack_generators, generator_of, skip=ROLES)
    generators |= own | others
    if "generators" in grid.model_fields_set and not any(
        explainer.takes_generator for explainer in explainers.values()
    ):
        with at_key("generators"):
            raise InputError("None of this grid's explainers takes a generator.")

    cells, datasets = [], [split.dataset for split in examples]
    for title, explainer in explainers.items():
        for generator in own if explainer.takes_generator else [NO_GENERATOR]:
            method = {"explainer": title, "generator": generator}
            cells += [
                _Cell({"attack": c.attack.name, **method}, explainer, c, datasets) for c in controls
            ]
            teachers = [generator if p.title == SAME else p.title for p in grid.attack_generators]
            for (family, attacker), teacher, threshold in product(
                attacks.items(), teachers, grid.thresholds or (None,)
            ):
                teacher = PUBLISHED_ROWS if teacher == NO_GENERATOR else teacher
                name = family + ("" if teacher == PUBLISHED_ROWS else f" on {teacher}")
                if threshold is not None:
                    name += f" at {threshold:g}"
                    attacker = replace(
                        attacker, attack=attacker.attack.with_options(threshold=threshold)
                    )
                details = {
                    "attack_family": family,
                    "attack_generator": teacher,
                    "threat_model": attacker.attack.threat_model,
                    "threshold": _threshold_of(attacker.attack),
                }
                cells.append(
                    _Cell({"attack": name} | method | details, explainer, attacker, datasets)
                )
    return cells


def _threshold_of(attack: Attack) -> float | None:
    return vars(attack).get("threshold") if "threshold" in attack.deploy_options else None


def _check(grid: Grid, examples: list[AttackSplit], attacker: Attacker) -> None:
    attack, keys = attacker.attack, grid.model_fields_set
    if isinstance(attack, NoAttack):
        return
    if "thresholds" in keys and "threshold" not in attack.deploy_options:
        raise InputError("thresholds are only for attacks with a threshold, as the published ones.")
    if "attack_generators" in keys and attack.trains_on != "generator":
        raise InputError(
            "attack_generators are only for attacks that train on one, as the published ones do."
        )
    for split in examples:
        try:
            attack.check(attackers.scenario_of(split))
        except InputError as error:
            raise InputError(f"On {split.dataset}: {error}") from None
