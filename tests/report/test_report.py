import base64
import csv
import io
from html.parser import HTMLParser
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

import robustxai as rx
from oracles import mixed_table
from robustxai.harness.studies.attacks.report.plots import heatmap, rank_bars

NASTY = r'=<script>alert("$\x$")</script>'


@pytest.fixture(scope="module")
def results():
    table = mixed_table(150).rename(columns={"sex": NASTY})
    suite = {
        "title": NASTY,
        "datasets": [{"frame": table, "sensitive": NASTY, "label": NASTY}],
        "rows": 8,
        "grid": [
            {
                "attacks": ["slack-lime", {"name": "slack-ime", "threshold": 1, "label": NASTY}],
                "explainers": ["stock-lime", {"name": "ime", "label": NASTY}],
            }
        ],
    }
    return rx.run(suite, progress=False)


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.text = set(), [], ""
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


def test_the_page_is_self_contained_and_names_stay_text(results, tmp_path):
    page = Page(results.save(tmp_path))
    assert "script" not in page.tags
    assert NASTY in page.text
    assert "Fidelity is below 0.80" in page.text
    assert len(page.links) == 4
    for link in page.links:
        picture = base64.b64decode(link.removeprefix("data:image/png;base64,"), validate=True)
        assert plt.imread(io.BytesIO(picture)).std() > 0
    for name in ("results.csv", "summary.csv", "ranks.csv"):
        cells = [c for row in csv.reader((tmp_path / name).read_text().splitlines()) for c in row]
        assert f"'{NASTY}" in cells
        assert not any(cell.startswith("=") for cell in cells)


def test_the_pictures_show_the_measured_rates(results):
    rates = results.summary["top1"].to_numpy().reshape(2, 3)
    assert (heatmap(results.summary, "top1").axes[0].images[0].get_array() == rates).all()
    bars = rank_bars(results.summary, results.ranks).axes[0].containers[0]
    assert [bar.get_width() for bar in bars] == pytest.approx(rates.T.ravel())


def test_a_failed_save_leaves_the_earlier_results_whole(results, tmp_path, monkeypatch):
    (tmp_path / "results.csv").write_text("earlier")
    write = Path.write_bytes

    def full_disk(path, content):
        if path.name == "report.html":
            raise OSError(28, "No space left on device")
        return write(path, content)

    monkeypatch.setattr(Path, "write_bytes", full_disk)
    with pytest.raises(rx.RunError, match="No space"):
        results.save(tmp_path)
    assert {p.name: p.read_text() for p in tmp_path.iterdir()} == {"results.csv": "earlier"}
