"""What stock and hardened explainers say of the audited model, side by side."""

from collections.abc import Hashable, Sequence
from typing import Any

import pandas as pd

from robustxai.auditing._stand_in import StandIn
from robustxai.auditing._subject import Subject
from robustxai.core.schema import Groups
from robustxai.core.types import FloatArray, Table
from robustxai.explainers import KernelShap, RealRows, StockLime, StockShap


def side_by_side(
    subject: Subject,
    stand_in: StandIn,
    n_rows: int,
    categorical: Sequence[Hashable],
    groups: Groups | None,
) -> pd.DataFrame:
    """Inputs x explainers: shares of all the mean magnitudes, or NaN where there is no answer."""
    schema = subject.schema
    rows = subject.rng("explained").permutation(subject.rows)[:n_rows]
    sizes = pd.DataFrame(index=pd.Index(schema.names, name="input"))

    def model(X: Table) -> FloatArray:
        return subject.ask(schema.encode(X))

    def importance(kind: Any) -> pd.Series:
        X, seed = schema.decode(subject.background), subject.seed
        explain = kind(model, X, categorical=categorical, groups=groups, random_state=seed)
        return explain(schema.decode(rows)).importance()

    for kind in (StockLime, StockShap, KernelShap) if subject.box else ():
        found = subject.unless_refused(importance, kind)
        sizes[kind.name] = float("nan") if found is None else found
    sizes[RealRows.name] = float("nan") if stand_in.r2 is None else stand_in.importance(rows)
    return sizes / sizes.sum().replace(0, 1)
