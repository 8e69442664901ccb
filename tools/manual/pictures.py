"""Draw each guide's picture by running the guide. Name some guides to draw only theirs.

The pictures of pages need Chromium.
"""

import os
import shutil
import subprocess
import sys
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

import matplotlib.pyplot as plt

import robustxai as rx
from tools.manual.pages import ROOT, blocks, run_command, run_page, write_samples

PICTURES = ROOT / "docs/pictures"
#: For the guides that show a page: the page, and how many pixels of it.
PAGES = {
    "audit": ("audit.html", 642),
    "probes": ("probe.html", 490),
    "stress": ("stress.html", 615),
}
#: For the pictures that are a suite's summary.png: the suite, unless the guide runs it last.
SUITES = {"suites": "two.toml", "demo": "demo", "benchmark": None}


def draw(name: str) -> None:
    """Any other guide shows the first plot that its code makes."""
    picture = PICTURES / f"{name}.png"
    if name in PAGES:
        page, height = PAGES[name]
        _run_first_command(name)
        _photograph(Path("results", page), picture, height)
        return
    if name != "demo":
        run_page(ROOT / f"docs/guides/{name}.md")
    if name in SUITES:
        if SUITES[name]:
            rx.run(SUITES[name], out="results", jobs=2, progress=False)
        shutil.copyfile("results/summary.png", picture)
    else:
        plt.figure(plt.get_fignums()[0]).savefig(picture, dpi=100, bbox_inches="tight")
    plt.close("all")


def _run_first_command(name: str) -> None:
    commands = (
        text for language, _, text in blocks(ROOT / f"docs/guides/{name}.md") if language == "sh"
    )
    run_command(next(commands))


def _photograph(page: Path, picture: Path, height: int) -> None:
    options = ["--headless", "--disable-background-networking", "--hide-scrollbars"]
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        options.append("--no-sandbox")  # Chromium does not start as root without it
    options += [f"--screenshot={picture}", f"--window-size=980,{height}"]
    subprocess.run(["chromium", *options, page.resolve().as_uri()], check=True, capture_output=True)


if __name__ == "__main__":
    plt.switch_backend("Agg")
    guides = [page.stem for page in sorted(ROOT.glob("docs/guides/*.md"))]
    for name in sys.argv[1:] or ["demo", *guides]:
        with TemporaryDirectory() as folder, chdir(folder):
            write_samples()
            draw(name)
