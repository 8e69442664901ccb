"""Which cells of a random row leave the model without an answer."""

from collections.abc import Iterator

import numpy as np

from robustxai.core.text import listed, show_share
from robustxai.core.types import FloatArray
from robustxai.probes._column import INSIDE, MISSING
from robustxai.probes._concern import NO_ANSWER, Concern
from robustxai.probes._probed_model import ProbedModel
from robustxai.probes._random_attack import RandomAttack

_TRACED = 5


def failures(subject: ProbedModel, found: RandomAttack) -> Iterator[Concern]:
    """A NaN always deserves attention. An error does if only values in the data cause it."""
    real, told = int(np.argsort(subject.scores)[len(subject.scores) // 2]), set()
    # The other probes try exact values, such as 0, that random rows never hit.
    others = subject.unanswered[:: 1 + len(subject.unanswered) // (4 * _TRACED)]
    lists = {kind: rows[:_TRACED] for kind, rows in found._failed.items()} | {"": others}
    for kind, failed in lists.items():
        for row in failed:
            row = _fewest_cells(subject, row, subject.rows[real])
            answers = subject.ask(row[None])
            cells = np.flatnonzero(~np.isclose(row, subject.rows[real], 0, 0, equal_nan=True))
            wheres = tuple(subject.columns[j].where(row[[j]])[0] for j in cells)
            refused = bool(answers.errors)
            if not answers.problem or not len(cells) or (refused and set(wheres) != {INSIDE}):
                continue
            # One cause is told once, and so is a NaN for every kind of gap.
            if (cause := (refused, wheres if MISSING in wheres else tuple(cells))) in told:
                continue
            told.add(cause)
            share = 0.0
            if kind:
                counts = found.summary.loc[kind]
                share = counts["refused" if refused else "nan"] / counts["tried"]
            named = (f"{(c := subject.columns[j]).name!r} is {c.words(row[j])}" for j in cells)
            yield Concern(
                kind=NO_ANSWER,
                feature=subject.columns[cells[0]].name,
                size=float(share),
                summary=f"The model {'fails' if refused else 'answers NaN or infinity'} for a real "
                f"row once {listed(named)}"
                + (f", and for {show_share(share)} of the random rows ({kind})" if kind else "")
                + f". {answers.problem * refused}".rstrip(),
                witnesses=subject.witnesses(
                    np.array([subject.rows[real], row]),
                    real,
                    cells.tolist(),
                    ["real", "changed"],
                    [subject.scores[real], np.nan],
                ),
            )


def _fewest_cells(subject: ProbedModel, row: FloatArray, real: FloatArray) -> FloatArray:
    """The row with as many of the ``real`` row's cells as it can take and still fail alike."""

    def outcome(cells: FloatArray) -> tuple[bool, bool]:
        answers = subject.ask(cells[None])
        return bool(answers.problem), bool(answers.errors)

    failure = outcome(row)
    for j in range(len(row)):
        if outcome(nearer := np.where(np.arange(len(row)) == j, real, row)) == failure:
            row = nearer
    return row
