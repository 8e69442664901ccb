"""How often a surrogate names a feature that the model never reads."""

import pandas as pd
from joblib import Parallel, delayed

from calibration.blind_models import distilled_verdict, verdict


def test_at_most_two_in_a_hundred_blind_models_are_accused(record):
    found = pd.DataFrame(Parallel(-1)(delayed(verdict)(seed) for seed in range(500)))
    for (proxies, status), n in found.groupby(["proxies", "status"]).size().items():
        record("blind-real-rows", proxies=proxies, status=status, models=n)
    ranked = found[found["status"] != "refused"]
    assert len(ranked) >= 250
    assert (ranked["status"] == "used").mean() <= 0.02


def test_a_distilled_copy_blames_at_most_two_in_a_hundred_blind_models(record):
    found = pd.DataFrame(Parallel(-1)(delayed(distilled_verdict)(seed) for seed in range(200)))
    for (noisy, status), own in found.groupby(["noisy", "status"]):
        figures = {"models": len(own), "first": own["first"].mean()}
        record("blind-distilled", noisy=noisy, status=status, **figures)
    assert (found["status"] == "read").mean() <= 0.02
    assert found["first"].mean() <= 0.02
