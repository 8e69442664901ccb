"""Every model answers us as it answers its own library, and its use of sex is found."""

import numpy as np
import pytest

import robustxai as rx
import zoo

pytestmark = pytest.mark.filterwarnings("ignore::robustxai.ReadWarning")

LINEAR = ("one-hot", "category_encoders")
READABLE = ("bare", "pipeline", "after own step", "after scaler", "search", "frozen")
READABLE += ("fixed threshold", "tuned threshold")


def cases():
    """The quick ones have every pair of a library and a container, and every wrapper and kind."""
    seen = set()
    for case in zoo.cases():
        library, wrapper, container, kind = case
        parts = {(library, container), wrapper, kind}
        yield pytest.param(*case, marks=[pytest.mark.slow] if parts <= seen else [])
        seen |= parts


@pytest.mark.parametrize(("library", "wrapper", "container", "kind"), list(cases()))
def test_our_outputs_are_the_librarys_own(library, wrapper, container, kind, tmp_path):
    X, y = zoo.applicants(kind)
    original, table = zoo.fitted(library, wrapper, X, y)
    expected = original.predict_proba(table)[:, 1]
    shuffled = table[["month", "home town", "pay", "sex", "children"]]
    shuffled.to_csv(tmp_path / "rows.csv", index=False)

    with zoo.in_container(library, container, original, table, tmp_path) as model:
        read, inputs = rx.io.table_for(model, tmp_path / "rows.csv")
        for rows in (shuffled, read[inputs]):
            wrapped = rx.BlackBox(model, rows)
            np.testing.assert_allclose(wrapped(rows), expected, rtol=0, atol=1e-6)
            np.testing.assert_allclose(wrapped(rows[:1]), expected[:1], rtol=0, atol=1e-6)
        if library not in LINEAR and wrapper in READABLE:
            result = rx.TreeShap(model, read[inputs], n_samples=160)(read[inputs][:5])
            np.testing.assert_allclose(result.predictions, expected[:5], rtol=0, atol=1e-6)
        findings = rx.audit(wrapped, read[inputs], sensitive="sex", explained=0, rows=60)
    assert findings.direct_use.status == "found"
