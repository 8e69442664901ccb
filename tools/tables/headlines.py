"""The README's headline figures, in its own words, from the committed result files."""

from collections.abc import Iterator

from tools.tables.leaderboard import board


def headlines() -> Iterator[str]:
    scores = board().set_index("method")["score_row"]
    yield f"`DistilledShap` ranks the sensitive feature first in {scores['distilled-shap']:.0%}"
