"""A shap masker that fills hidden cells from a generator."""

import inspect
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd
import shap
from shap.utils import MaskedModel

from robustxai import generators
from robustxai.core.errors import InputError, check_count
from robustxai.core.seeds import check_seed, derive_rng, draw_seeds
from robustxai.core.table import as_table
from robustxai.core.table.sparse import sparse_class, sparse_if
from robustxai.core.types import BoolArray, IntArray, Table
from robustxai.explainers.budget import most_at_once
from robustxai.generators import Generator


class Masker(shap.maskers.Masker):  # type: ignore[misc]
    """In place of the background in ``shap.Explainer(model.predict_proba, background)``.

    The rows to explain have ``X``'s columns in ``X``'s order. Another order is refused.

    Parameters
    ----------
    X : pandas.DataFrame or numpy.ndarray
        The background rows. The model gets tables like it, dtypes included.
    generator : str or Generator, default="marginal"
        What fills the hidden cells. A fitted one must have ``X``'s columns in order, and no groups.
    n_samples : int, default=100
        The draws that each coalition is averaged over. If the generator only copies from donors and
        ``X`` is no longer than this, each donor is used once for each row that it stands for.
    categorical : sequence of column names, default=()
        Columns of numbers to treat as categories, as for ``Schema``.
    random_state : int or None, default=0
        The seed of the fit and of the draws. ``None`` draws a new one.

    Examples
    --------
    Give it to shap as ``shap.Explainer(model.predict, masker)``, which calls it like this:

    >>> import numpy as np
    >>> from robustxai.integrations import Masker
    >>> masker = Masker(np.array([[1.0, 10.0], [2.0, 20.0], [3.0, 30.0]]))
    >>> (rows,) = masker(np.array([True, False]), np.array([7.0, 70.0]))
    >>> sorted(rows.tolist())
    [[7.0, 10.0], [7.0, 20.0], [7.0, 30.0]]
    """

    # Only by this route does shap pass a DataFrame on to the model as it is.
    supports_delta_masking = True
    immutable_outputs = True
    clustering = None

    def __init__(
        self,
        X: Table,
        generator: str | Generator = "marginal",
        *,
        n_samples: int = 100,
        categorical: Sequence[Hashable] = (),
        random_state: int | None = 0,
    ) -> None:
        X, seed = as_table(X), check_seed(random_state)
        n_samples = check_count("n_samples", n_samples, maximum=most_at_once(X.shape[1]))
        self.generator = generators.fitted(generator, X, categorical=categorical, random_state=seed)
        self.shape, self._sparse = (n_samples, X.shape[1]), sparse_class(X)
        columns = self.generator.schema.columns
        if len(self.generator.schema) != len(columns) or list(columns) != list(pd.DataFrame(X)):
            raise InputError("Fit the generator on X's columns in X's order, and without groups.")
        if isinstance(X, pd.DataFrame):
            self.feature_names = list(columns)
        # The same seeds serve every coalition, as the same background rows would.
        self._seeds = draw_seeds(derive_rng(seed, "masker"), n_samples)
        self._donors = None
        if self.generator.n_rows <= n_samples and (support := self.generator.support()):
            counts = support[1] * self.generator.n_rows
            if np.allclose(counts, counts.round()):
                self._donors = support[0].repeat(counts.round().astype(int), axis=0)
                self.shape = self._donors.shape

    def __call__(self, mask: Any, x: Any) -> tuple[Any, ...]:
        """Give the synthetic rows for one coalition, or for a run of them. shap calls this.

        Parameters
        ----------
        mask : numpy.ndarray
            A boolean for each feature, true if it is kept, or shap's integer flips from one mask to
            the next.
        x : numpy.ndarray of shape (n_features,)
            The row to explain.

        Returns
        -------
        tuple
            The model's arguments, ``(rows,)``. For flips: those, and which rows to evaluate (all).
        """
        self._check_order()
        mask = self._standardize_mask(mask, x)
        if mask.dtype == bool:
            return (self._fill(mask[None], x),)
        masks = _apply_flips(mask, self.shape[1])
        return (self._fill(masks, x),), np.ones((len(masks), self.shape[0]), dtype=bool)

    def _check_order(self) -> None:
        """shap hands over bare rows, so their columns' names are read from its own call."""
        frame = inspect.currentframe()
        while frame and frame.f_code is not shap.Explainer.__call__.__code__:
            frame = frame.f_back
        given = frame.f_locals["feature_names"][0] if frame else None
        own = getattr(self, "feature_names", None)
        if given is not None and own is not None and list(given) != own and {*given} == {*own}:
            raise InputError(
                "The rows to explain have their columns in another order than X, and shap goes by "
                "position. Give it rows[X.columns]."
            )

    def _fill(self, masks: BoolArray, x: Any) -> Table:
        schema = self.generator.schema.admit(x)
        keep = masks.repeat(self.shape[0], axis=0)
        rows = np.broadcast_to(schema.encode(x), keep.shape)
        if self._donors is not None:
            filled = np.where(keep, rows, np.tile(self._donors, (len(masks), 1)))
        else:
            filled = self.generator.fill(rows, keep, np.tile(self._seeds, len(masks)))
        return sparse_if(self._sparse, schema.decode(filled))


def _apply_flips(flips: IntArray, width: int) -> BoolArray:
    """The masks that shap's flips stand for. ``j`` ends a mask, and ``-j - 1`` goes on with it."""
    mask, masks = np.zeros(width, dtype=bool), []
    for flip in flips:
        if flip != MaskedModel.delta_mask_noop_value:
            mask[flip if flip >= 0 else -flip - 1] ^= True
        if flip >= 0:
            masks.append(mask.copy())
    return np.array(masks)
