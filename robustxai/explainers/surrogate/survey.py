"""The queries that a distillation starts with, and the model's replies."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from robustxai.core.errors import CannotRank, InputError, check_between, check_count
from robustxai.core.model.adapters import adapter_for
from robustxai.core.model.blackbox import BlackBox
from robustxai.core.model.connection import FixedSizeConnection
from robustxai.core.model.replies import Reply
from robustxai.core.seeds import derive_rng
from robustxai.core.table import Groups, Schema, as_table, take
from robustxai.core.types import FloatArray, Table
from robustxai.explainers.surrogate.edits import Redrawer, draw_edits
from robustxai.explainers.surrogate.first_contact import Contact
from robustxai.explainers.surrogate.requests import Sender, deal
from robustxai.explainers.surrogate.suspects import find_suspects
from robustxai.explainers.surrogate.traffic import (
    SizeEffect,
    opening_bands,
    size_effect,
    steady_rows,
)

MIN_ROWS, MIN_QUERIES, MAX_QUERIES = 50, 3000, 10_000_000
#: The edits of each feature that may be sent again, and the features whose twins may be sent.
MOST_CONFIRMED, MOST_TWINNED = 3, 3
_MOST_BOLD, _QUERIES_A_BOLD_ROW = 4000, 30
_MOST_ROWS, _QUERIES_A_ROW = 6000, 15
_KEPT_BACK = 0.25
#: Where requests must be small, the edits are cut down to this many requests, or so many rows.
_MOST_REQUESTS, _LEAST_EDITS = 600, 4000
_ROWS_AT_ANOTHER_SIZE = 300
#: A request may hold at most one in so many of the queries.
_LEAST_REQUESTS = 50
#: Of what is left of an endpoint's budget. The rest is for retries, and for the rows to explain.
_OF_A_BUDGET = 0.9


class Survey:
    """Real ``rows`` are each sent three times, and their ``edits`` once. Others are ``kept`` back.

    The replies about the rows are ``first``, ``early`` and ``late``. The last are mixed in among
    the edits, so that noise treats the two alike.
    """

    def __init__(
        self,
        model: Any,
        X: Table,
        *,
        output: Hashable,
        scale: str,
        categorical: Sequence[Hashable],
        groups: Groups | None,
        max_queries: int,
        request_size: int | None,
        alpha: float,
        seed: int,
        one_output: bool = False,
    ) -> None:
        check_count("max_queries", max_queries, minimum=MIN_QUERIES, maximum=MAX_QUERIES)
        max_queries = _within_limits(model, max_queries, request_size)
        self.alpha, self.seed = check_between("alpha", alpha, 0, 1), seed
        size = 1 if request_size is None else check_count("request_size", request_size)
        if _LEAST_REQUESTS * size > max_queries:
            raise InputError(
                f"Requests of {size:,} rows need max_queries={_LEAST_REQUESTS * size:,} or more, "
                f"and this has {max_queries:,} to spend."
            )
        if len(X := as_table(X)) < MIN_ROWS:
            raise CannotRank(f"{len(X)} rows are too few to learn from. Give at least {MIN_ROWS}.")
        rng = derive_rng(seed, "survey")
        order = rng.permutation(len(X))
        chosen = order[: min(_MOST_ROWS, max_queries // _QUERIES_A_ROW)]
        kept, opened = np.split(chosen, [round(_KEPT_BACK * len(chosen))])

        self._asked = model.n_queries if isinstance(model, BlackBox) else 0
        # Setting up sends some rows of its table, which must not be the ones that are kept back.
        # Nor should it be most of the others, unless a label must be found: they will come again.
        some = opened if output is not None else opened[-max(len(opened) // 4, MIN_ROWS // 2) :]
        if not isinstance(model, BlackBox):
            some_rows = take(X, some)
            if request_size is not None:  # a model may turn wary at one request of another size
                model = FixedSizeConnection(adapter_for(model), some_rows, size)
            model, output = BlackBox(model, some_rows, output=output), None
        self.model = BlackBox.of(model, X, output).on_scale(scale)
        if one_output:
            self.model.require_one_output()
        X = self.model.inputs(X)
        self.schema = Schema(X, categorical=categorical, groups=groups)
        #: All of ``X``, in a random order.
        self.table = self.schema.encode(X)[order]
        self.kept, self.rows = np.split(self.table[: len(chosen)], [len(kept)])
        self.redrawer = Redrawer(self.table, self.schema, seed)

        self.send = Sender(self.model, self.schema, request_size)
        self._n_bold = min(_MOST_BOLD, max_queries // _QUERIES_A_BOLD_ROW)
        self._open(rng)
        self.size_effect: SizeEffect | None = None
        #: Where the size of a request matters: replies about the first rows, at the other size.
        self.at_other_size: Reply | None = None
        if request_size is None:
            self._compare_sizes(max_queries, rng)

        size = self.send.size or 1
        later = len(self.rows) + MOST_TWINNED * (len(self.contact.sent) + size) + 2 * size
        budget = max_queries - self.n_queries - later - MOST_CONFIRMED * len(self.schema)
        if budget < len(self.schema):
            raise InputError(
                f"max_queries={max_queries:,} is too few for {len(self.schema):,} features"
                + (f" in requests of {size:,} rows." if self.send.size else ".")
            )
        if self.send.size:
            budget = min(budget, max(_MOST_REQUESTS * size, _LEAST_EDITS, len(self.schema)))
        self.edits, self.is_fixed = draw_edits(self.rows, self.redrawer, budget, rng)
        self.late, self.edited = self._ask_mixed(rng)

    @property
    def n_queries(self) -> int:
        return self.model.n_queries - self._asked

    def repeats(self) -> tuple[FloatArray, FloatArray, FloatArray]:
        """Rows x outputs, three times."""
        scores = self.model.all_scores
        return scores(self.first), scores(self.early), scores(self.late)

    def steady_rows(self) -> int | None:
        """If the model changed its answers for good: how many rows were first asked before that."""
        if self.size_effect and self.size_effect.is_relative:
            return None  # a row's answer then changes with its company
        return steady_rows(*self.repeats(), [band for band, _ in self._bands], self.alpha)

    def _open(self, rng: np.random.Generator) -> None:
        """A model may turn wary at a large request, or once rows come again, so those come last."""
        n = len(self.rows)
        self._bands: Sequence[tuple[slice, int | None]] = (
            [(slice(0, n), self.send.size)] if self.send.size else opening_bands(n)
        )
        self.first = np.concatenate(
            [replace(self.send, size=size)(self.rows[band]) for band, size in self._bands]
        )
        scores = self.model.all_scores(self.first)
        self.suspects = find_suspects(self.rows, self.schema.categorical, scores, scores)
        self.contact = Contact.make(
            self.kept, self.suspects, self._n_bold, self.redrawer, self.send, rng
        )
        self.early = self.send.shuffled(self.rows, rng)

    def _compare_sizes(self, max_queries: int, rng: np.random.Generator) -> None:
        """Go on with small requests if they get other answers."""
        bulk = self.model.all_scores(self.early)
        effect = size_effect(self.send, self.rows, bulk, max_queries, self.alpha, rng)
        self.size_effect = effect
        if effect is None:
            return
        if effect.is_relative or effect.size >= len(self.rows):
            # A rank among few rows is only a rough form of that among many.
            other = replace(self.send, size=1 if effect.is_relative else effect.size)
            self.at_other_size = other(self.rows[:_ROWS_AT_ANOTHER_SIZE])
            self.first, self._bands = self.send(self.rows), [(slice(0, len(self.rows)), None)]
            return
        most = _MOST_REQUESTS * effect.size
        self.at_other_size, self.send = self.early[:most], replace(self.send, size=effect.size)
        self.rows, self.kept = self.rows[:most], self.kept[:most]
        self._n_bold = min(self._n_bold, most)
        self._open(rng)

    def _ask_mixed(self, rng: np.random.Generator) -> tuple[Reply, Reply]:
        n, both = len(self.rows), self.edits.with_repeats(self.rows)
        requests = deal(both.owners, rng)
        order = np.concatenate(requests)
        if size := self.send.size:
            requests = np.split(order, range(size, len(order), size))
        replies = [self.send(both[request].applied(self.rows)) for request in requests]
        reply = np.concatenate(replies)[np.argsort(order)]
        return reply[:n], reply[n:]


def _within_limits(model: Any, max_queries: int, request_size: int | None) -> int:
    """The queries to spend, once an endpoint's own limits are found to allow for them."""
    endpoint = model.adapter.model if isinstance(model, BlackBox) else model
    if (left := getattr(endpoint, "queries_left", None)) is None:
        return max_queries
    if request_size is not None and check_count("request_size", request_size) > endpoint.batch_rows:
        raise InputError(
            f"The endpoint sends at most {endpoint.batch_rows:,} rows at once, so it cannot send "
            f"requests of {request_size:,}. Raise batch_rows (--batch-rows)."
        )
    if _OF_A_BUDGET * left < MIN_QUERIES:
        raise InputError(
            f"The endpoint's budget has {left:,} queries left, and distilling it takes at least "
            f"{int(MIN_QUERIES / _OF_A_BUDGET) + 1:,}."
        )
    return min(max_queries, int(_OF_A_BUDGET * left))
