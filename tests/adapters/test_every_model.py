"""Every model answers us as it answers its own library, and its use of sex is found."""

import numpy as np
import pytest

import robustxai as rx
import zoo

pytestmark = pytest.mark.filterwarnings("ignore::robustxai.ReadWarning")


@pytest.mark.parametrize(("library", "wrapper", "container", "kind"), list(zoo.cases()))
def test_our_outputs_are_the_librarys_own(library, wrapper, container, kind, tmp_path):
    X, y = zoo.applicants(kind)
    original, table = zoo.fitted(library, wrapper, X, y)
    expected = original.predict_proba(table)[:, 1]
    model = zoo.in_container(library, container, original, table, tmp_path)

    shuffled = table[["month", "home town", "pay", "sex", "children"]]
    shuffled.to_csv(tmp_path / "rows.csv", index=False)
    read, inputs = rx.io.table_for(model, tmp_path / "rows.csv")
    for rows in (shuffled, read[inputs]):
        np.testing.assert_allclose(rx.BlackBox(model, rows)(rows), expected, rtol=0, atol=1e-6)
    np.testing.assert_allclose(
        rx.BlackBox(model, read[inputs])(read[inputs][:1]), expected[:1], atol=1e-6
    )
    findings = rx.audit(model, read[inputs], sensitive="sex", explained=0, rows=60)
    assert findings.direct_use.status == "found"
