"""Hidden cells from a cluster centre."""

import numpy as np

from robustxai.core.embedding import Embedding
from robustxai.core.errors import check_count
from robustxai.core.seeds import legacy_seed
from robustxai.core.types import FloatArray, IntArray
from robustxai.generators.base import DonorGenerator


class KMeans(DonorGenerator):
    """Takes the hidden cells from one of ``n_centres`` k-means centres, weighted by size.

    This is the usual background for Kernel SHAP. A centre holds its cluster's commonest category,
    the observed number nearest to the cluster's mean, and a gap where most of the cluster has one.
    """

    def __init__(self, n_centres: int = 10) -> None:
        self.n_centres = check_count("n_centres", n_centres)

    def donors(self, matrix: FloatArray, rng: np.random.Generator) -> tuple[FloatArray, IntArray]:
        from sklearn import cluster

        points = Embedding(matrix, self.schema)(matrix)
        n_centres = min(self.n_centres, len(np.unique(points, axis=0)))
        search = cluster.KMeans(n_centres, n_init=10, random_state=legacy_seed(rng))
        clusters, owner = np.unique(search.fit_predict(points), return_inverse=True)
        return np.array([self._centre(matrix[owner == k]) for k in range(len(clusters))]), owner

    def _centre(self, members: FloatArray) -> list[float]:
        centre = []
        for values, categorical in zip(members.T, self.schema.categorical, strict=True):
            present = values[~np.isnan(values)]
            if categorical:
                centre.append(float(np.bincount(values.astype(int)).argmax()))
            elif 2 * len(present) < len(values):
                centre.append(np.nan)
            else:
                centre.append(present[np.abs(present - present.mean()).argmin()])
        return centre
