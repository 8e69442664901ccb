import matplotlib
import pytest
from hypothesis import settings
from threadpoolctl import threadpool_limits

import robustxai as rx
from oracles import mixed_table

matplotlib.use("Agg")
settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


@pytest.fixture(autouse=True, scope="session")
def _one_thread_each(worker_id):
    """The test processes already use every core."""
    import lightgbm  # noqa: F401 - a thread pool must exist before it can be limited

    with threadpool_limits(None if worker_id == "master" else 1):
        yield


@pytest.fixture
def mixed():
    return mixed_table()


@pytest.fixture(scope="session")
def compas():
    return rx.datasets.load("compas")
