"""The examples in the docs run as written."""

import re
import tomllib
from pathlib import Path

import pytest

import robustxai as rx
from robustxai.harness import load_suite
from robustxai.harness.runner import plan

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), *sorted(ROOT.glob("datasets/*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "python")], ids=lambda p: p.name)
def test_a_pages_python_runs_from_top_to_bottom(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    exec("\n".join(blocks(page, "python")), names)
    for name in [name for name in names if name.startswith("test_")]:
        names[name]()
    assert names["rx"] is rx


@pytest.mark.parametrize("text", [block for page in PAGES for block in blocks(page, "toml")])
def test_an_example_suite_is_accepted(text, tmp_path):
    data = rx.datasets.load("german")
    data.X.assign(repaid=data.y).rename_axis("id").to_csv(tmp_path / "loans.csv")
    cells = plan(load_suite(tomllib.loads(text))[0], tmp_path)
    assert len(cells) > 1
    if "[[grid]]" in text:
        assert any(cell.labels["attack"] != "none" for cell in cells)


def test_every_link_to_a_file_leads_somewhere():
    links = [
        page.parent / target
        for page in PAGES
        for target in re.findall(r"\]\((?!http|#)([^)#]+)", page.read_text(encoding="utf-8"))
    ]
    assert links
    assert [link for link in links if not link.exists()] == []
