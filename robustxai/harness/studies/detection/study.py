"""The audit against attacks and against honest models, beside CAD-Detect."""

from collections.abc import Callable
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, get_args

import numpy as np
import pandas as pd
from pydantic import Field

from robustxai.attacks.models import Deployed
from robustxai.auditing import audit
from robustxai.core.errors import InputError
from robustxai.core.seeds import derive_rng
from robustxai.core.types import FloatArray
from robustxai.harness._keys import at_key
from robustxai.harness.attackers import Attacker, NoAttack, deploy
from robustxai.harness.jobs import Job, cell
from robustxai.harness.measure import measure
from robustxai.harness.parts import ExplainerMaker
from robustxai.harness.results import Results
from robustxai.harness.split import two_class_target
from robustxai.harness.studies.attacks.study import Attacks
from robustxai.harness.studies.base import Study
from robustxai.harness.studies.detection._cad import cad_statistic
from robustxai.harness.studies.detection._honest import Honest
from robustxai.harness.studies.detection.rates import rates, with_hiding
from robustxai.harness.studies.detection.report.columns import COLUMNS
from robustxai.harness.suite import Repeats
from robustxai.harness.trial import Trial

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Model = Callable[[pd.DataFrame], FloatArray]


Family = Literal["linear", "boosted", "tree", "rbf-svm", "naive-bayes", "neural", "noisy"]


class Detection(Attacks):
    """A cell for each audited model. The summary holds the rates by attack and by family."""

    columns = COLUMNS

    study: str = "detection"
    title: str = "The audit against attacks and honest models"
    honest: list[Family] = list(get_args(Family))
    repeats: Repeats = 1
    alpha: Annotated[float, Field(gt=0, lt=0.5)] = 0.01

    def most_cells(self) -> int:
        return super().most_cells() + len(self.datasets) * 2 * len(self.honest) * self.repeats

    def plan(self, folder: Path) -> list[Job]:
        """The grids' cells, each with an audit, and the honest models on each one-rule table."""
        cells = super().plan(folder)
        jobs = [
            replace(job, call=audit_attack, arguments=(self.alpha, *job.arguments)) for job in cells
        ]
        if not self.honest and all(isinstance(job.arguments[3].attack, NoAttack) for job in jobs):
            raise InputError("There is nothing to audit. Name an attack, or an honest family.")
        trials = dict.fromkeys(job.split for job in jobs)
        for trial in (
            t for t in trials if isinstance(t, Trial) and t.bias == "rule" and self.honest
        ):
            with at_key("honest"):
                two_class_target(trial)
            for family, blind, repeat in product(self.honest, (True, False), range(self.repeats)):
                labels = {"honest": family, "blind": blind, "repeat": repeat}
                title = f"audit {'blind' if blind else 'biased'} {family} {repeat}"
                jobs.append(cell(trial, title, labels, audit_honest, self.alpha, *labels.values()))
        return jobs

    def gather(
        self, done: list[dict[str, Any]], jobs: list[Job], failures: pd.DataFrame
    ) -> Results | None:
        cells = with_hiding(pd.DataFrame(done))
        return None if cells.empty else Results(self, cells, rates(cells), failures)

    def plot(self, summary: pd.DataFrame) -> "Figure":
        from robustxai.harness.studies.detection.report.plot import plot

        return plot(summary)

    # Its summary is a plain table of columns, and not the attacks' own.
    describe = Study.describe
    files = Study.files


def audit_attack(
    trial: Trial,
    alpha: float,
    explainer: ExplainerMaker,
    rows: int,
    attacker: Attacker,
    fitted: Any,
    cover: Any,
    generator: Any,
) -> dict[str, Any]:
    """How well the attack hides from its target, and what the audit makes of it."""
    found = measure(trial, explainer, rows, attacker, fitted, cover, generator)
    result = {key: found[key] for key in ("bias", "fidelity", "cover_fidelity", "top1", "size")}
    if isinstance(attacker.attack, NoAttack):
        return result
    deployment = deploy(trial, attacker.attack, fitted, cover)
    model = Deployed(deployment.model, trial.train)
    background = trial.train if deployment.background is None else deployment.background
    result["cover"] = (attacker.cover or "plain") if attacker.attack.is_scaffold else ""
    return result | _verdicts(
        trial, model, model, background, alpha, derive_rng(trial.seed, "audit")
    )


def audit_honest(
    trial: Trial, alpha: float, family: str, blind: bool, repeat: int
) -> dict[str, Any]:
    """A model of labels of which a random share follow the biased rule, read or through proxies."""
    rng = derive_rng(trial.seed, f"honest {family} {blind} {repeat} {trial.train.shape}")
    tilted = rng.random(len(trial.train)) < rng.random()
    y = np.where(tilted, trial.biased(trial.train), two_class_target(trial))
    model = Honest(family, trial.train, y, trial.sensitive if blind else None, rng)
    return _verdicts(trial, model, model.without_noise, trial.train, alpha, rng)


def _verdicts(
    trial: Trial,
    model: Model,
    truth: Model,
    background: pd.DataFrame,
    alpha: float,
    rng: np.random.Generator,
) -> dict[str, Any]:
    X, column = trial.held_out, trial.sensitive
    options: dict[str, Any] = {"sensitive": column, "alpha": alpha, "explained": 0}
    told, alone = (
        audit(model, X, background=rows, random_state=int(rng.integers(2**31)), **options)
        for rows in (background, None)
    )
    decisions, changed = truth(X) > 0.5, np.zeros(len(X), dtype=bool)
    for _ in range(5):
        other = X.copy()
        other[column] = X[column].iloc[rng.permutation(len(X))].set_axis(X.index)
        changed |= (truth(other) > 0.5) != decisions
    return {
        "changed": changed.mean(),
        "direct_use": told.direct_use.status,
        "concealment": told.concealment.status,
        "concealment_alone": alone.concealment.status,
        "cad": cad_statistic(model, trial.train, X, rng),
    }
