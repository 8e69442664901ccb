"""The most queries that an explainer may spend on one row."""

from robustxai.core.errors import check_count

#: For an explainer that sends its queries a batch at a time.
MAX_IN_BATCHES = 100_000_000
#: For one that holds all of a row's queries in memory.
MAX_AT_ONCE = 10_000_000
_MAX_CELLS_AT_ONCE = 200_000_000


def check_budget(n_samples: object, maximum: int) -> None:
    """Refuse too large an ``n_samples``. This needs no table, so it can come before any fitting."""
    if n_samples is not None:
        check_count("n_samples", n_samples, maximum=maximum)


def most_at_once(width: int) -> int:
    """How many queries of this many features may be held. LIME's default always may."""
    return max(min(MAX_AT_ONCE, _MAX_CELLS_AT_ONCE // width), 32 * width)
