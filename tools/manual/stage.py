"""Gather the manual's pages in build/manual, for Zensical to build."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from tools.manual.pages import ROOT

STAGE = ROOT / "build/manual"
#: From a file outside docs/ to its place in the manual.
BORROWED = {
    "README.md": "index.md",
    "CHANGELOG.md": "changelog.md",
    "LICENSE": "licence.txt",
    "attacks/worst_case-v1.csv": "results/data/worst_case-v1.csv",
    "robustxai/auditing/findings.schema.json": "findings.schema.json",
    **{f"datasets/{card.name}": f"datasets/{card.name}" for card in ROOT.glob("datasets/*.md")},
}


def staged(source: Path) -> Path:
    name = source.resolve().relative_to(ROOT).as_posix()
    return STAGE / BORROWED.get(name, name.removeprefix("docs/"))


def relinked(page: Path) -> str:
    """The page's text. Its links are written for the repository, where it is read too."""

    def moved(link: re.Match[str]) -> str:
        target = os.path.relpath(staged(page.parent / link[1]), staged(page).parent)
        return f"]({Path(target).as_posix()}"

    return re.sub(r"\]\((?!http)([^)#]+)", moved, page.read_text(encoding="utf-8"))


def every_option() -> str:
    command = [sys.executable, "-m", "typer", "robustxai.cli", "utils", "docs"]
    names = ["--name", "robustxai", "--title", "Every option"]
    return subprocess.check_output([*command, *names], text=True)


if __name__ == "__main__":
    shutil.rmtree(STAGE, ignore_errors=True)
    for source in [*ROOT.glob("docs/**/*.*"), *(ROOT / name for name in BORROWED)]:
        (place := staged(source)).parent.mkdir(parents=True, exist_ok=True)
        if source.suffix == ".md":
            place.write_text(relinked(source), encoding="utf-8")
        else:
            shutil.copyfile(source, place)
    (STAGE / "reference/options.md").write_text(every_option(), encoding="utf-8")
