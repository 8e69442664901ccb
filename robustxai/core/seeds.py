"""Randomness that depends on a seed and on values, never on position or global state."""

import hashlib
import inspect
import pickle
from collections.abc import Mapping
from typing import Any

import numpy as np

from robustxai.core.errors import check_count
from robustxai.core.types import FloatArray, SeedArray


def check_seed(random_state: int | None) -> int:
    """The seed itself, or a fresh one for ``None``."""
    if random_state is None:
        return int(np.random.default_rng().integers(2**63))
    return check_count("random_state", random_state, minimum=0)


def derive_seed(seed: int, purpose: str | bytes) -> int:
    """A seed of its own for each purpose, so that no two parts share a random stream."""
    label = purpose.encode() if isinstance(purpose, str) else purpose
    return int.from_bytes(hashlib.blake2b(b"%d:%b" % (seed, label), digest_size=8).digest())


def derive_rng(seed: int, purpose: str | bytes) -> np.random.Generator:
    """A random stream of its own for each purpose."""
    return np.random.default_rng(derive_seed(seed, purpose))


def legacy_seed(rng: np.random.Generator) -> int:
    """A seed small enough for ``RandomState``, which scikit-learn, lime and shap use."""
    return int(rng.integers(2**31))


def with_seed(make: Any, options: Mapping[str, Any], seed: int) -> dict[str, Any]:
    """The options for a user's function or class, with ``random_state`` if it takes that."""
    takes_seed = "random_state" in inspect.signature(make).parameters
    return {**options, "random_state": seed % 2**31} if takes_seed else dict(options)


def global_random_state() -> bytes:
    """NumPy's, to tell whether some code has used it."""
    return pickle.dumps(np.random.get_state())  # noqa: NPY002


def draw_seeds(rng: np.random.Generator, n: int) -> SeedArray:
    """``n`` seeds for a generator's ``fill``."""
    return rng.integers(2**64, size=n, dtype=np.uint64)


def uniforms(seeds: SeedArray, n: int) -> FloatArray:
    """``n`` numbers in (0, 1) for each seed: always the same numbers for the same seed.

    This is SplitMix64, whose k-th output can be computed without the ones before it.
    """
    steps = np.arange(1, n + 1, dtype=np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    bits = _scramble(_scramble(np.asarray(seeds, dtype=np.uint64))[:, None] + steps)
    return ((bits >> np.uint64(12)) + 0.5) * 2.0**-52


def _scramble(bits: SeedArray) -> SeedArray:
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))
