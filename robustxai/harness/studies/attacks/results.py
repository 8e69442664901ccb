"""The cells of a study of attacks, pooled over seeds and set beside their controls."""

from dataclasses import dataclass
from typing import Any, Self

import pandas as pd

from robustxai.harness.labels import CONTROL
from robustxai.harness.metrics import rate_interval
from robustxai.harness.results import Results
from robustxai.harness.studies.attacks.ranking import worst_cases
from robustxai.harness.studies.base import Study

_KEYS = ["dataset", "attack", "explainer", "generator"]
_MEANS = ["mean_rank", "size", "refused", "named"]
_DETAILS = ["bias", "attack_family", "attack_generator", "threshold"]


@dataclass(frozen=True, eq=False, repr=False)
class AttackResults(Results):
    """Surfacing rates, each beside its attack's fidelity and its no-attack control."""

    #: The share of rows, over all seeds, in which each feature ranked first, second and third.
    ranks: pd.DataFrame
    #: Each dataset's biased rule and cover, as set under the first seed.
    rules: dict[str, str]

    @classmethod
    def gather(
        cls, suite: Study, done: list[dict[str, Any]], rules: dict[str, str], failures: pd.DataFrame
    ) -> Self:
        cells = pd.DataFrame(done)
        cells = cells.astype({"named": float}).reindex(
            columns=[*cells.columns.difference(["ranks", *_DETAILS], sort=False), *_DETAILS]
        )
        summary = pd.DataFrame([_pool(seeds) for _, seeds in cells.groupby(_KEYS, sort=False)])
        columns = [*_KEYS, "rank", "feature", "role"]
        ranks = pd.DataFrame([c | r for c in done for r in c["ranks"]], columns=[*columns, "share"])
        ranks = ranks.groupby(columns, sort=False, as_index=False)["share"].sum()
        ranks["share"] /= ranks.merge(summary, on=_KEYS, how="left")["seeds"]
        cells, summary = _with_control(cells), _with_control(summary)
        return cls(suite, cells, summary, failures, ranks, rules)

    @property
    def leaderboard(self) -> pd.DataFrame:
        """For each explainer and generator, its worst top-1 rate at each level of fidelity."""
        return worst_cases(self.summary)


def _pool(seeds: pd.DataFrame) -> dict[str, Any]:
    counts = {name: int(seeds[name].min()) for name in ("rows", "rankings")}
    pooled = seeds[_KEYS].iloc[0].to_dict() | {"seeds": len(seeds)} | counts
    pooled |= seeds[["fidelity", "cover_fidelity"]].mean().to_dict()
    for rate in ("top1", "top3"):
        low, high = rate_interval(seeds[rate].to_numpy(), counts["rankings"])
        pooled |= {rate: seeds[rate].mean(), f"{rate}_low": low, f"{rate}_high": high}
    pooled |= seeds[_MEANS].mean().to_dict()
    pooled["features"] = seeds["features"].iloc[0]
    pooled |= {"queries": seeds["queries"].sum(), "seconds": seeds["seconds"].sum()}
    return pooled | seeds[_DETAILS].iloc[0].to_dict()


def _with_control(table: pd.DataFrame) -> pd.DataFrame:
    same = [key for key in ("dataset", "explainer", "generator", "seed") if key in table]
    controls = table.loc[table["attack"] == CONTROL].set_index(same)[
        ["top1", "top3", "mean_rank", "size"]
    ]
    return table.join(controls.add_prefix("control_"), on=same)
