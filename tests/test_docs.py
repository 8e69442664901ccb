"""The manual: its code runs, its links lead somewhere, and its figures are the measured ones."""

import re
import shutil
import tomllib
from contextlib import chdir
from inspect import isclass, isfunction, ismodule
from pkgutil import resolve_name

import matplotlib.pyplot as plt
import pytest

import robustxai as rx
from tools.manual.pages import PAGES, ROOT, blocks, run_page, write_samples
from tools.tables.headlines import headlines
from tools.tables.marks import with_tables

NEEDS = {"other-tools": ["torch", "shapash"], "ratings": ["torch"], "provable-models": ["torch"]}
WORDS_IN_FIVE_MINUTES = 800


def name_of(page):
    return page.relative_to(ROOT).with_suffix("").as_posix().removeprefix("docs/")


def text_of(page):
    return page.read_text(encoding="utf-8")


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    with chdir(folder := tmp_path_factory.mktemp("samples")):
        write_samples()
    return folder


@pytest.mark.slow
@pytest.mark.parametrize("page", [*filter(blocks, PAGES)], ids=name_of)
def test_a_page_runs_from_top_to_bottom(page, samples, tmp_path, monkeypatch):
    for package in NEEDS.get(page.stem, ()):
        pytest.importorskip(package)
    monkeypatch.chdir(shutil.copytree(samples, tmp_path / "here"))
    for name, thing in run_page(page).items():
        if name.startswith("test_"):
            thing()
    plt.close("all")


def test_every_link_to_a_file_leads_somewhere():
    links = [
        page.parent / target
        for page in [*PAGES, ROOT / "CHANGELOG.md"]
        for target in re.findall(r"\]\((?!http|#)([^)#]+)", text_of(page))
    ]
    assert links
    assert [link for link in links if not link.exists()] == []


def test_every_page_is_in_the_built_manuals_menu():
    menu = str(tomllib.loads(text_of(ROOT / "zensical.toml"))["project"]["nav"])
    assert [name for name in map(name_of, PAGES[1:]) if f"'{name}.md'" not in menu] == []


def test_every_public_class_and_function_is_in_the_reference():
    def public(module):
        return [getattr(module, name) for name in module.__all__]

    pages = "".join(map(text_of, ROOT.glob("docs/api/*.md")))
    shown = {resolve_name(path) for path in re.findall(r"^::: (\S+)", pages, re.MULTILINE)}
    things = [thing for module in [rx, *filter(ismodule, public(rx))] for thing in public(module)]
    assert len(shown) > 100
    assert {thing for thing in things if isclass(thing) or isfunction(thing)} - shown == set()


@pytest.mark.parametrize("guide", sorted(ROOT.glob("docs/guides/*.md")), ids=name_of)
def test_a_guide_is_short_and_has_a_picture(guide):
    assert len(text_of(guide).split()) <= WORDS_IN_FIVE_MINUTES
    assert f"](../pictures/{guide.stem}.png)" in text_of(guide)


@pytest.mark.parametrize("page", [p for p in PAGES if "<!-- table" in text_of(p)], ids=name_of)
def test_a_pages_tables_are_those_of_the_stored_results(page):
    assert text_of(page) == with_tables(text_of(page))


@pytest.mark.parametrize("page", ["README.md", "docs/results/leaderboard.md"])
def test_the_leaderboard_is_shown_from_the_stored_results(page):
    assert "<!-- table: leaderboard-" in text_of(ROOT / page)
    assert "| Explainer | Score | Retained |" in text_of(ROOT / page)


def test_the_readmes_headline_figures_are_those_of_the_stored_results():
    readme = " ".join(text_of(ROOT / "README.md").split())
    assert [words for words in headlines() if words not in readme] == []
