"""scikit-learn's models and the additive one, fitted and then taken apart into arrays."""

import warnings
from typing import Any

import numpy as np
from sklearn import ensemble, linear_model, svm, tree
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.exceptions import ConvergenceWarning

from speechnorms.analysis.detection.models.additive import AdditiveClassifier, AdditiveRegressor
from speechnorms.analysis.detection.options import Options


def learn(
    inputs: np.ndarray,
    target: np.ndarray,
    weights: np.ndarray,
    options: Options,
    regression: bool,
    setting: float,
) -> dict[str, Any]:
    """What `predictors` needs of a model that was fitted with this value of its tuned setting."""
    name = options.model
    if name == "neighbours":
        count = min(setting, len(target) // 2)
        return {"points": inputs, "targets": target, "weights": weights, "neighbours": count}
    if name == "additive":
        return _additive(inputs, target, weights, regression, options.seed)
    model = _estimator(str(name), regression, setting, options.seed, inputs.shape)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        model.fit(inputs, target, **({} if name == "lda" else {"sample_weight": weights}))
    if name == "tree":
        return _flattened([model], 1)
    if name == "forest":
        return _flattened(model.estimators_, 1 / len(model.estimators_))
    if name == "boosting":
        return _flattened(model.estimators_[:, 0], model.learning_rate)
    parts = {"intercept": np.ravel(model.intercept_)[0]}
    if name in ("svm", "svm-poly"):
        parts |= {"points": model.support_vectors_, "dual": model.dual_coef_[0]}
        return parts | {"gamma": model.gamma} | ({"degree": 3} if name == "svm-poly" else {})
    return parts | {"coefficients": np.ravel(model.coef_)}


def _estimator(name: str, regression: bool, setting: float, seed: int, shape: tuple) -> Any:
    side = int(regression)
    if name == "lda":
        return LinearDiscriminantAnalysis(solver="lsqr", shrinkage="auto", priors=[0.5, 0.5])
    if name == "tree":
        kind = (tree.DecisionTreeClassifier, tree.DecisionTreeRegressor)[side]
        return kind(max_depth=setting, min_samples_leaf=3, random_state=seed)
    if name == "forest":
        kind = (ensemble.RandomForestClassifier, ensemble.RandomForestRegressor)[side]
        return kind(min_samples_leaf=3, max_features=0.3 if side else "sqrt", random_state=seed)
    if name == "boosting":  # zero is the mean of a scaled score, and even odds
        kind = (ensemble.GradientBoostingClassifier, ensemble.GradientBoostingRegressor)[side]
        return kind(max_depth=2, max_features=0.3, init="zero", random_state=seed)
    if name in ("svm", "svm-poly"):  # without calibration, which would make splits of its own
        kernel = "rbf" if name == "svm" else "poly"
        return (svm.SVC, svm.SVR)[side](C=setting, kernel=kernel, gamma=1 / shape[1], coef0=1)
    if name == "ridge":
        return linear_model.Ridge(alpha=1 / setting)
    if name == "logistic":
        return linear_model.LogisticRegression(C=setting, max_iter=500)
    if regression:
        return linear_model.Lasso(alpha=1 / (setting * shape[0]))
    return linear_model.LogisticRegression(
        C=setting, l1_ratio=1, solver="liblinear", random_state=seed
    )


def _additive(
    inputs: np.ndarray, target: np.ndarray, weights: np.ndarray, regression: bool, seed: int
) -> dict[str, Any]:
    model = (AdditiveRegressor if regression else AdditiveClassifier)(random_state=seed)
    shapes = model.fit(inputs, target, weights).shapes()
    curves = ("effect", "low", "high", "importance")
    parts = {name: [getattr(shape, name) for shape in shapes] for name in curves}
    return parts | {"knots": model.knots_, "intercept": model.intercept_[0]}


def _flattened(estimators: Any, weight: float) -> dict[str, Any]:
    trees = [estimator.tree_ for estimator in estimators]
    sizes = [each.node_count for each in trees]
    roots = np.cumsum([0, *sizes[:-1]])

    def joined(name: str) -> np.ndarray:
        return np.concatenate([getattr(each, name) for each in trees])

    is_leaf, own, first = joined("children_left") < 0, np.arange(sum(sizes)), roots.repeat(sizes)
    return {
        "roots": roots,
        "depth": max(each.max_depth for each in trees),
        "feature": joined("feature").clip(0),
        "threshold": joined("threshold"),
        "left": np.where(is_leaf, own, first + joined("children_left")),
        "right": np.where(is_leaf, own, first + joined("children_right")),
        "leaf": weight * joined("value")[:, 0, -1],
    }
