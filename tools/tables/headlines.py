"""The README's headline figures, in its own words, from the committed result files."""

from collections.abc import Iterator

from tools.tables.audit import check_counts, evasion_counts
from tools.tables.data import read
from tools.tables.leaderboard import board


def headlines() -> Iterator[str]:
    scores = board().set_index("method")["score_row"]
    yield f"`DistilledShap` ranks the sensitive feature first in {scores['distilled-shap']:.0%}"

    evasions, alarms = evasion_counts(of_logs=False).sum(), read("audit-false-alarms")
    yield f"caught {evasions['found']} of {evasions['runs']} models"
    worst = (alarms["alarms"] / alarms["models"]).max()
    yield f"On {alarms['models'].max()} honest models"
    yield f"each kind of finding raised at most {worst:.1%}"

    attacked = check_counts("check-attacked", hid_half=True)
    honest = check_counts("check-honest", case="honest", source="model")
    yield f"contradicted {attacked['contradicted']} of {attacked.sum()} explanations"
    yield f"contradicted {honest['contradicted']} of {honest.sum()} honest ones"
