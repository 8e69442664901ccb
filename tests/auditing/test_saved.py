"""Findings that were saved, in either format."""

import json
from importlib.resources import files
from pathlib import Path

import jsonschema
import pytest

import robustxai as rx
from oracles import people
from robustxai.auditing.decision import Reason
from robustxai.report import audit_wording

FORMAT_1 = Path(__file__).parent / "saved" / "format-1.json"
SCHEMA = json.loads((files("robustxai.auditing") / "findings.schema.json").read_bytes())


def holds(new, old):
    """Whether ``new`` has everything that ``old`` has."""
    if isinstance(old, dict):
        return all(key in new and holds(new[key], value) for key, value in old.items())
    if isinstance(old, list):
        return len(new) == len(old) and all(map(holds, new, old))
    return new == old


def test_format_1_opens_whole():
    old, findings = json.loads(FORMAT_1.read_bytes()), rx.auditing.Findings.load(FORMAT_1)
    new = json.loads(findings.to_json())
    assert (old["format"], new["format"]) == (1, 2)
    assert holds(new, old | {"format": 2})
    for saved in (old, new):
        jsonschema.validate(saved, SCHEMA)
    assert findings.inconsistency.reason == "no-log"
    assert "Witness rows" in findings.to_html()


def test_format_2_opens_as_it_was_saved(tmp_path):
    X = people(300)

    def model(rows):
        return (rows["age"] + 9 * (rows["sex"] == "male")) / 100

    options = {"prediction": X["age"] / 100, "y": X["income"] > 0, "explained": 2}
    findings = rx.audit(model, X, sensitive=["sex", "race"], **options)
    findings.save(tmp_path)
    jsonschema.validate(findings.to_dict(), SCHEMA)
    loaded = rx.auditing.Findings.load(tmp_path / "audit.json")
    assert loaded.to_dict() == findings.to_dict()
    assert loaded.to_html() == findings.to_html()


@pytest.mark.parametrize("text", ["", "[]", '{"format": 3}', '{"format": 2}'])
def test_another_file_is_refused(tmp_path, text):
    (tmp_path / "audit.json").write_text(text)
    with pytest.raises(rx.InputError, match="cannot be read"):
        rx.auditing.Findings.load(tmp_path / "audit.json")


def test_every_reason_has_words_and_a_line_in_the_manual():
    worded = {"no-model", *audit_wording._SENTENCES, *audit_wording._WRITERS}
    assert worded == {reason.value for reason in Reason}
    manual = (Path(__file__).parents[2] / "docs/methods/audit.md").read_text(encoding="utf-8")
    assert [reason for reason in Reason if f"`{reason}`" not in manual] == []
