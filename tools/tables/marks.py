"""Writing each table between its marks in a page."""

import re

from tools.tables import accuracy, attacks, audit, leaderboard, studies
from tools.tables.data import Rows

_MAKERS = accuracy.TABLES | attacks.TABLES | audit.TABLES | leaderboard.TABLES | studies.TABLES
_MARKED = re.compile(r"<!-- table: (\S+) -->\n.*?<!-- end -->", re.DOTALL)


def with_tables(text: str) -> str:
    """The page, with what follows each ``<!-- table: name -->`` made anew from the results."""

    def made(mark: re.Match[str]) -> str:
        return f"<!-- table: {mark[1]} -->\n\n{_markdown(_MAKERS[mark[1]]())}\n\n<!-- end -->"

    return _MARKED.sub(made, text)


def _markdown(rows: Rows) -> str:
    lines = [rows[0], ["---"] * len(rows[0]), *rows[1:]]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)
