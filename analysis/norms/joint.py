"""A task's features taken together: their correlations, clusters and Mahalanobis distances."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from speechnorms.analysis.norms.comparisons import MIN_COMPARED
from speechnorms.analysis.norms.outliers import horn_transform
from speechnorms.analysis.norms.sample import Sample

OUTLIER_SHARE = 0.001  # The Mahalanobis rule flags this share of Gaussian takes.
_MIN_EIGENVALUE = 0.02
_IQR_PER_SD = 1.349


@dataclass(frozen=True, kw_only=True, eq=False)
class Joint:
    """A task's features, standardised within partitions so that sex or age adds no correlation."""

    samples: Sequence[Sequence[Sample]]  # Each feature has some. A take's last one counts.
    speakers: np.ndarray  # each row's speaker, numbered from 0

    @cached_property
    def pearson(self) -> np.ndarray:
        return self._correlations(lambda sample: (sample.values - sample.mean) / sample.sd)

    @cached_property
    def gaussian_rank(self) -> np.ndarray:
        """The correlations of normal scores, which are robust to skew and outliers."""
        return self._correlations(lambda sample: special.ndtri(sample.percentile_ranks()))

    @cached_property
    def outlying_rows(self) -> np.ndarray:
        """A mask of the takes that are multivariate outliers."""
        scores = self._scores(_robust_scores)
        correlations = regularised(self.gaussian_rank, self.n_speakers)
        n_features = np.isfinite(scores).sum(axis=1)
        limits = special.chdtri(np.maximum(1, n_features), OUTLIER_SHARE)
        return mahalanobis(scores, correlations) ** 2 > limits

    @property
    def n_speakers(self) -> int:
        return int(self.speakers.max()) + 1

    def clusters(self, threshold: float) -> list[list[int]]:
        """Features that all correlate at `threshold` or more, the most central one first."""
        return clusters(np.abs(self.pearson), threshold)

    def _scores(self, standardised: Callable[[Sample], np.ndarray]) -> np.ndarray:
        scores = np.full((len(self.speakers), len(self.samples)), np.nan)
        for column, samples in enumerate(self.samples):
            for sample in samples:
                if sample.n_speakers >= MIN_COMPARED and sample.sd:
                    scores[sample.rows, column] = standardised(sample)
        return scores

    def _correlations(self, standardised: Callable[[Sample], np.ndarray]) -> np.ndarray:
        """Correlate each pair over the takes that have both, or give 0 with too few speakers."""
        scores = self._scores(standardised)
        weights = 1 / np.bincount(self.speakers)[self.speakers, None]
        known, scores = np.isfinite(scores).astype(float), np.nan_to_num(scores)
        squares = (weights * scores**2).T @ known
        scale = np.sqrt(squares * squares.T)
        enough = ((weights * known).T @ known >= MIN_COMPARED) & (scale > 0)
        products = (weights * scores).T @ scores
        correlations = np.divide(products, scale, out=np.zeros_like(scale), where=enough)
        np.fill_diagonal(correlations, 1)
        return correlations.clip(-1, 1)


def regularised(correlations: np.ndarray, n_speakers: int) -> np.ndarray:
    """Shrink a correlation matrix and floor its eigenvalues, so that it is safe to invert."""
    k = len(correlations)
    pairs = correlations[np.triu_indices(k, 1)]
    # Schäfer and Strimmer's shrinkage is the correlations' sampling variance over their size.
    noise, signal = np.sum((1 - pairs**2) ** 2) / max(1, n_speakers - 1), np.sum(pairs**2)
    shrinkage = min(1, noise / signal) if signal else 1
    values, vectors = np.linalg.eigh((1 - shrinkage) * correlations + shrinkage * np.eye(k))
    floored = (vectors * np.maximum(values, _MIN_EIGENVALUE)) @ vectors.T
    return floored / np.sqrt(np.outer(floored.diagonal(), floored.diagonal()))


def mahalanobis(scores: np.ndarray, correlations: np.ndarray) -> np.ndarray:
    """Return each row's distance from zero over the z-scores that it has, or NaN with none."""
    distances = np.full(len(scores), np.nan)
    patterns: dict[bytes, list[int]] = {}
    for row, known in enumerate(np.isfinite(scores)):
        patterns.setdefault(known.tobytes(), []).append(row)
    for members in patterns.values():
        if (known := np.isfinite(scores[members[0]])).any():
            rows = scores[members][:, known].T
            solved = np.linalg.solve(correlations[known][:, known], rows)
            distances[members] = np.sqrt(np.sum(rows * solved, axis=0))
    return distances


def _robust_scores(sample: Sample) -> np.ndarray:
    values = horn_transform(sample)
    first, median, third = np.interp(
        sample.quantiles(np.array([0.25, 0.5, 0.75])), sample.values, values
    )
    return (values - median) / ((third - first) / _IQR_PER_SD if third > first else np.nan)


def clusters(correlations: np.ndarray, threshold: float) -> list[list[int]]:
    """Group features that all correlate at `threshold` or more, the most central one first.

    `correlations` must be absolute values.
    """
    from scipy.cluster import hierarchy  # This import is slow, and seldom needed.

    if len(correlations) == 1:
        return [[0]]
    distances = np.maximum(1 - correlations[np.triu_indices(len(correlations), 1)], 0)
    tree = hierarchy.linkage(distances, "complete")
    labels = hierarchy.fcluster(tree, 1 - threshold, "distance")
    order = dict.fromkeys(labels[hierarchy.leaves_list(tree)])
    members = [np.flatnonzero(labels == label) for label in order]
    return [
        each[
            np.argsort(-correlations[np.ix_(each, each)].sum(axis=0).round(9), stable=True)
        ].tolist()
        for each in members
    ]
