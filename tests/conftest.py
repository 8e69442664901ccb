import gc
from importlib.util import find_spec

import matplotlib
import pytest
from hypothesis import settings
from threadpoolctl import threadpool_limits

import robustxai as rx
from oracles import mixed_table

matplotlib.use("Agg")
settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")

# `make newest` goes without the large extras. `make test` installs them, and so skips nothing.
ABSENT = [extra for extra in ("torch", "ctgan") if not find_spec(extra)]
collect_ignore_glob = ["*/test_network*.py"] * bool(ABSENT)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call():
    try:
        return (yield)
    except rx.RobustXAIError as error:
        if any(f'pip install ".[{extra}]"' in str(error) for extra in ABSENT):
            pytest.skip(str(error))
        raise


pytest_runtest_setup = pytest_runtest_call


def pytest_collection_finish():
    """Otherwise every full collection walks through all that torch and the others have loaded."""
    gc.freeze()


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
