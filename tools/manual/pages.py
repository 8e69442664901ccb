"""The manual's pages, and running their code blocks as a reader would."""

import re
import shlex
import subprocess
import tomllib
from pathlib import Path
from typing import Any

from typer.testing import CliRunner

import robustxai as rx
from robustxai.cli import app
from robustxai.harness import load_suite
from robustxai.harness.runner import plan

ROOT = Path(__file__).parents[2]
PAGES = [
    ROOT / "README.md",
    *sorted(ROOT.glob("docs/**/*.md")),
    *sorted(ROOT.glob("datasets/*.md")),
]


def blocks(page: Path) -> list[tuple[str, str, str]]:
    """Each one's language, the file that it is to be saved as, and its text."""
    pattern = r'^```(\w*)(?: title="(.*?)")?\n(.*?)^```'
    return re.findall(pattern, page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE)


def write_samples() -> None:
    """Make the validator's tutorial's files, which other pages use too, in the current folder."""
    exec(blocks(ROOT / "docs/tutorials/validator.md")[0][2], {})


def run_page(page: Path) -> dict[str, Any]:
    """Run its blocks in order, in the current folder, and give the names that they define."""
    names: dict[str, Any] = {}
    for language, file, text in blocks(page):
        if file:
            Path(file).write_text(text)
        elif language == "sh":
            for line in text.splitlines():
                run_command(line)
        else:
            {"python": lambda code: exec(code, names), "toml": _plan_suite}[language](text)
    return names


def run_command(line: str) -> None:
    """It must end with the exit status that its comment states, or else with 0."""
    program, *words = shlex.split(line, comments=True)
    if program == "make":  # the tests are one of its targets, and the wheel's test runs the demo
        subprocess.run(["make", "--dry-run", "-C", ROOT, *words], check=True, capture_output=True)
        return
    assert program == "robustxai"
    done, stated = CliRunner().invoke(app, words), re.search(r"exit status (\d)", line)
    assert done.exit_code == int(stated[1] if stated else 0), f"{line}\n{done.output}"


def _plan_suite(text: str) -> None:
    """One that is not saved for a command to run is checked, as far as its list of cells."""
    (folder := Path("suite")).mkdir(exist_ok=True)
    data = rx.datasets.load("german")
    data.X.assign(repaid=data.y).rename_axis("id").to_csv(folder / "loans.csv")
    cells = plan(load_suite(tomllib.loads(text))[0], folder.resolve())
    assert len(cells) > 1
    assert "[[grid]]" not in text or any(cell.labels["attack"] != "none" for cell in cells)
