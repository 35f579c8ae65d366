"""Neural additive models: an intercept plus one learnt curve for each feature.

A fitted model is its curves, tabulated in numpy arrays. Only fitting needs torch.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.validation import check_consistent_length, check_is_fitted, validate_data

from speechnorms.analysis.detection.models.predictors import contributions
from speechnorms.analysis.errors import SpeechnormsError
from speechnorms.analysis.torch_extra import require_torch

KNOT_QUANTILES = np.linspace(0.01, 0.99, 21)


@dataclass(frozen=True, kw_only=True)
class Shape:
    """One feature's shape function, which is linear between `values` and level beyond them."""

    values: np.ndarray
    effect: np.ndarray  # the mean of the ensemble's members
    low: np.ndarray  # the members' 5th percentile
    high: np.ndarray  # the members' 95th percentile
    importance: float  # the mean absolute effect in the training data


class _Additive(BaseEstimator):
    knots_: np.ndarray  # feature, knot
    curves_: np.ndarray  # member, feature, knot
    importances_: np.ndarray
    intercept_: np.ndarray

    def __init__(self, n_members: int = 30, random_state: int = 0) -> None:
        self.n_members = n_members
        self.random_state = random_state

    def contributions(self, X: ArrayLike) -> np.ndarray:
        """Return what each feature (column) adds to `intercept_`. Each averages 0 in training."""
        check_is_fitted(self)
        return self._effects(validate_data(self, X, reset=False, dtype=float))

    def shapes(self) -> list[Shape]:
        """Return each feature's curve, on the scale that `fit` was given."""
        check_is_fitted(self)
        low, high = np.quantile(self.curves_, [0.05, 0.95], axis=0)
        rows = zip(self.knots_, self.curves_.mean(0), low, high, self.importances_, strict=True)
        return [
            Shape(values=knots, effect=effect, low=low, high=high, importance=float(importance))
            for knots, effect, low, high, importance in rows
        ]

    def _effects(self, X: np.ndarray) -> np.ndarray:
        return contributions({"knots": self.knots_, "effect": self.curves_.mean(0)}, X)

    def _output(self, X: ArrayLike) -> np.ndarray:
        return self.contributions(X).sum(1) + self.intercept_

    def _fit(
        self,
        X: np.ndarray,
        y: np.ndarray,
        sample_weight: ArrayLike | None,
        groups: ArrayLike | None,
        *,
        binary: bool,
    ) -> Self:
        require_torch("The additive model", with_transformers=False)
        from speechnorms.analysis.detection.models.additive_training import train

        check_consistent_length(y, sample_weight, groups)
        weights = np.ones(len(y)) if sample_weight is None else np.asarray(sample_weight, float)
        if not (np.all(np.isfinite(weights) & (weights >= 0)) and weights.any()):
            raise ValueError("Sample weights must be finite, not negative and not all zero.")
        speakers = np.arange(len(y)) if groups is None else np.asarray(groups)
        X, y, speakers, weights = (rows[weights > 0] for rows in (X, y, speakers, weights))
        names, speakers = np.unique(speakers, return_inverse=True)
        if len(names) < 2:
            raise SpeechnormsError("The additive model cannot learn from 1 speaker. Give it more.")
        weights = weights / weights.sum()
        self.knots_ = np.quantile(X, KNOT_QUANTILES, axis=0).T.copy()
        rng = np.random.default_rng(self.random_state)
        self.curves_, intercepts = train(
            X, y, weights, speakers, self.knots_, self.n_members, rng, binary=binary
        )
        self.intercept_ = np.array([intercepts.mean()])
        self.importances_ = weights @ np.abs(self._effects(X))
        return self


class AdditiveClassifier(ClassifierMixin, _Additive):
    """Tell two classes apart by curves that add up to the log odds of `classes_[1]`.

    Examples
    --------
    >>> X = np.linspace(-2, 2, 100)[:, None]
    >>> sn.AdditiveClassifier(n_members=5).fit(X, abs(X[:, 0]) > 1).predict([[-2], [0], [2]])
    array([ True, False,  True])
    """

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Fit the curves. `groups` names each row's speaker; by default each row is one."""
        features, labels = validate_data(self, X, y, dtype=float)
        self.classes_, target = np.unique(labels, return_inverse=True)
        if len(self.classes_) != 2:
            raise ValueError(f"The additive model needs 2 classes, not {len(self.classes_)}.")
        return self._fit(features, target, sample_weight, groups, binary=True)

    def decision_function(self, X: ArrayLike) -> np.ndarray:
        return self._output(X)

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        return expit(np.outer(self._output(X), [-1, 1]))

    def predict(self, X: ArrayLike) -> np.ndarray:
        second = self._output(X) > 0
        return self.classes_[second.astype(int)]


class AdditiveRegressor(RegressorMixin, _Additive):
    """Predict a score by curves that are in the score's units.

    Examples
    --------
    >>> X = np.linspace(-2, 2, 100)[:, None]
    >>> sn.AdditiveRegressor(n_members=5).fit(X, X[:, 0] ** 2).predict([[-1], [1]]).round()
    array([1., 1.])
    """

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Fit the curves. `groups` names each row's speaker; by default each row is one."""
        features, scores = validate_data(self, X, y, dtype=float, y_numeric=True)
        return self._fit(features, scores, sample_weight, groups, binary=False)

    def predict(self, X: ArrayLike) -> np.ndarray:
        return self._output(X)
