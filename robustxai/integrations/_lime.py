"""lime's tabular explainer, with its sampler replaced."""

import inspect
from typing import Any

import numpy as np
from lime import lime_tabular
from scipy.sparse import issparse

from robustxai import generators
from robustxai.core.errors import InputError, check_count
from robustxai.core.seeds import draw_seeds, legacy_seed
from robustxai.core.types import FloatArray
from robustxai.explainers.budget import most_at_once
from robustxai.generators import Generator
from robustxai.generators.perturbations import mask_limits, random_masks

# With one probability for every cell, features change independently, as lime's regression assumes.
_KEEP_PROBABILITY = 0.5


class LimeTabularExplainer(lime_tabular.LimeTabularExplainer):  # type: ignore[misc]
    """``lime.lime_tabular.LimeTabularExplainer``, with neighbours drawn by ``generator``.

    Every other argument, method and result is lime's own, except that the generator and not
    ``sample_around_instance`` decides where the neighbours lie. A neighbour keeps each of the row's
    cells with probability one half, but ``noise`` and ``vae`` make neighbours of their own.

    Parameters
    ----------
    training_data : array-like of shape (n_rows, n_features)
        A dense array of numbers with no missing values, as in lime.
    *args
        lime's further positional arguments.
    generator : str or Generator, optional
        The default is ``"marginal"``. With ``training_data_stats`` there are no real rows to fit
        one to, so a generator must be fitted already, and the default is lime's own sampler. Fit
        it on the same array, with lime's ``categorical_features`` as ``categorical``.
    **kwargs
        lime's keywords.

    References
    ----------
    Ribeiro, Singh and Guestrin, "Why should I trust you? Explaining the predictions of any
    classifier", KDD 2016.

    Examples
    --------
    >>> import numpy as np
    >>> from robustxai.integrations import LimeTabularExplainer
    >>> X = np.random.default_rng(0).normal(size=(200, 3))
    >>> explainer = LimeTabularExplainer(X, "regression", generator="marginal", random_state=0)
    >>> found = explainer.explain_instance(X[0], lambda rows: rows[:, 2], num_samples=500)
    >>> int(found.as_map()[1][0][0])  # the feature with the largest weight
    2
    """

    def __init__(
        self,
        training_data: Any,
        *args: Any,
        generator: str | Generator | None = None,
        **kwargs: Any,
    ) -> None:
        try:
            data = np.asarray(training_data, dtype=np.float64)
        except (TypeError, ValueError):
            data = np.full(1, np.nan)
        if np.isnan(data).any():
            raise InputError(
                "lime takes a dense array of numbers with no missing values. "
                "robustxai.Lime takes any table."
            )
        given = inspect.signature(super().__init__).bind(data, *args, **kwargs).arguments
        # Once it has binned the numbers, lime lists every column as categorical.
        declared = given.get("categorical_features")
        declared = [] if declared is None else list(declared)
        super().__init__(**given | {"categorical_features": declared})
        self.generator: Generator | None = None
        if self.training_data_stats and not getattr(generator, "is_fitted", False):
            if generator is None:
                return
            raise InputError(
                "With training_data_stats, training_data is only a placeholder, so the generator "
                "has no real rows to learn from. Pass it fitted, or leave out the statistics."
            )
        self.generator = generators.fitted(
            "marginal" if generator is None else generator,
            data,
            categorical=declared,
            random_state=legacy_seed(self._rng()),
        )

    def _rng(self) -> np.random.Generator:
        return np.random.default_rng(self.random_state.randint(2**31))

    def _LimeTabularExplainer__data_inverse(
        self, data_row: Any, num_samples: int, *more: Any
    ) -> tuple[FloatArray, FloatArray]:
        """What lime regresses on, and what it sends to the model. The row itself comes first."""
        if issparse(data_row):
            raise InputError("Give the row as a dense array. robustxai.Lime takes any table.")
        row = np.asarray(data_row, dtype=np.float64)
        check_count("num_samples", num_samples, maximum=most_at_once(len(row)))
        if self.generator is None:
            return super()._LimeTabularExplainer__data_inverse(row, num_samples, *more)
        schema = self.generator.schema.admit(row)
        probabilities = np.full((num_samples - 1, 1), _KEEP_PROBABILITY)
        own, rng = schema.encode(row)[0], self._rng()
        seeds = draw_seeds(rng, len(probabilities))
        if (neighbours := self.generator.around(own, seeds)) is None:
            keep = random_masks(mask_limits(probabilities, len(own)), rng)
            neighbours = self.generator.fill(np.broadcast_to(own, keep.shape), keep, seeds)
        queries = np.vstack([row, np.asarray(schema.decode(neighbours), dtype=np.float64)])

        data = queries.copy() if self.discretizer is None else self.discretizer.discretize(queries)
        states = data[:, self.categorical_features]
        data[:, self.categorical_features] = states == states[0]
        return data, queries
