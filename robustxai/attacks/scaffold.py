"""The scaffolding attack (Slack et al., 2020)."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.ensemble import RandomForestClassifier
from sklearn.utils.validation import check_is_fitted

from robustxai import generators
from robustxai.attacks._votes import looks_real
from robustxai.attacks.faces import agreement, chance_of, two_class_box
from robustxai.attacks.made_rows import PUBLISHED
from robustxai.core.embedding import Embedding
from robustxai.core.errors import InputError, check_between, suggest
from robustxai.core.schema import Schema
from robustxai.core.seeds import check_seed, derive_rng, legacy_seed
from robustxai.core.tables import as_rows, as_table
from robustxai.core.types import BoolArray, FloatArray, Table
from robustxai.generators import Generator


class Scaffold(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """A classifier that is ``biased`` on rows that look real and ``cover`` on all others.

    Both are ready two-class models: fitted classifiers, or functions that give a label or a
    probability for each row. ``fit`` trains only the ``discriminator`` (any classifier; a random
    forest of 100 trees by default) to tell real rows from those that the ``method`` makes:
    "slack-lime", "slack-shap" or "slack-ime". With a ``generator``, the method makes its rows as an
    explainer with that generator would. A row looks real when the discriminator gives that
    a chance of ``threshold`` or more, so a lower threshold uses the cover more sparingly.
    """

    def __init__(
        self,
        biased: Any,
        cover: Any,
        *,
        method: str = "slack-lime",
        generator: str | Generator | None = None,
        discriminator: Any = None,
        threshold: float = 0.5,
        random_state: int | None = 0,
    ) -> None:
        self.biased = biased
        self.cover = cover
        self.method = method
        self.generator = generator
        self.discriminator = discriminator
        self.threshold = threshold
        self.random_state = random_state

    def __sklearn_clone__(self) -> Self:
        # The two faces are finished models, and the generator may be. Cloning would unfit them.
        params = self.get_params(deep=False)
        if self.discriminator is not None:
            params["discriminator"] = clone(self.discriminator, safe=False)
        return type(self)(**params)

    def fit(self, X: Table, y: Any = None) -> Self:
        """Train the discriminator on the real rows ``X``. ``y`` is not used."""
        X = as_table(X)
        check_between("threshold", self.threshold, 0, 1, closed=True)
        if self.method not in PUBLISHED:
            raise InputError(
                f"There is no method {self.method!r}. {suggest(self.method, PUBLISHED)}"
            )
        rng = derive_rng(check_seed(self.random_state), "scaffold")
        self._biased = two_class_box(self.biased, X, "biased")
        self._cover = two_class_box(self.cover, X, "cover")

        generator = None
        if self.generator is not None:
            generator = generators.fitted(self.generator, X, random_state=legacy_seed(rng))
        self._schema = Schema(X) if generator is None else generator.schema
        real = self._encode(X)
        made = PUBLISHED[self.method](real, self._schema, rng, generator)
        self._embed = Embedding(real, self._schema, categories=made.categories)
        real_points, made_points = self._embed(real), self._embed(made.rows)
        known = {point.tobytes() for point in real_points}
        is_real = np.concatenate(
            [
                np.ones(made.repeats * len(real), dtype=int),
                [point.tobytes() in known for point in made_points],
            ]
        )
        if is_real.all():
            raise InputError(
                f"Every row that {self.method} makes is also a real row of this table, so there "
                "is nothing for a discriminator to detect."
            )
        self.discriminator_ = self._new_discriminator(legacy_seed(rng))
        self.discriminator_.fit(np.vstack([*[real_points] * made.repeats, made_points]), is_real)

        self.classes_ = np.array(self._biased.classes or [0, 1])
        self.n_features_in_ = X.shape[1]
        self.__dict__.pop("feature_names_in_", None)
        if all(isinstance(column, str) for column in getattr(X, "columns", [0])):
            self.feature_names_in_ = np.array(list(X), dtype=object)
        return self

    def predict_proba(self, X: Table) -> FloatArray:
        """The chance of each class, from whichever model the discriminator picks."""
        check_is_fitted(self)
        X = as_rows(X)
        biased, chance = chance_of(self._biased, X), chance_of(self._cover, X).copy()
        # Where the two agree, it does not matter which is picked.
        contested = np.flatnonzero(biased != chance)
        if contested.size:
            real = contested[self._looks_real(self._encode(X)[contested])]
            chance[real] = biased[real]
        return np.column_stack([1 - chance, chance])

    def predict(self, X: Table) -> np.ndarray:
        """The likelier class of each row."""
        likelier = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likelier]

    def looks_real(self, X: Table) -> BoolArray:
        """Which rows go to the biased model."""
        check_is_fitted(self)
        return self._looks_real(self._encode(X))

    def fidelity(self, X: Table) -> float:
        """The share of rows that get the biased model's answer. Use rows that ``fit`` did not."""
        return agreement(self.predict_proba(X)[:, 1], chance_of(self._biased, X))

    def _encode(self, X: Table) -> FloatArray:
        return self._schema.admit(X).encode(X)

    def _looks_real(self, rows: FloatArray) -> BoolArray:
        return looks_real(self.discriminator_, self._embed(rows), self.threshold)

    def _new_discriminator(self, seed: int) -> Any:
        if self.discriminator is None:
            return RandomForestClassifier(n_estimators=100, random_state=seed)
        model = clone(self.discriminator, safe=False)
        if hasattr(model, "get_params"):  # an unseeded part would draw on the global state
            params = model.get_params().items()
            unseeded = [k for k, v in params if k.endswith("random_state") and v is None]
            model.set_params(**dict.fromkeys(unseeded, seed))
        return model
