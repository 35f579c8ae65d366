"""The report of `classify`. Its charts are SVG paths in a box 100 wide and 100 high."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from markupsafe import Markup
from scipy.special import expit
from sklearn.metrics import roc_curve

from speechnorms.analysis.detection.evaluation.findings import (
    MEASURES,
    VOTE_MEASURES,
    VOTES,
    age_separates,
    cautions,
    with_interval,
)
from speechnorms.analysis.detection.inputs.columns import by_reason
from speechnorms.analysis.detection.models.additive import Shape
from speechnorms.analysis.detection.models.predictors import contributions
from speechnorms.analysis.detection.models.saved import SavedModel
from speechnorms.analysis.detection.results import Detection
from speechnorms.analysis.norms.report.charts import Axis
from speechnorms.analysis.norms.sample import Sample
from speechnorms.analysis.pages import render

_MAX_ROWS = 15
_MAX_CURVES = 12
_MAX_BARS = 10


def detection_report(detection: Detection) -> str:
    """Render the report as one HTML file that needs no other file and no network."""
    metrics, tests, predictions = detection.metrics, detection.tests, detection.predictions
    if tests is None or detection.importance is None:
        return _network_report(detection)
    regression = "rmse" in metrics
    return render(
        "detection.html",
        metrics=metrics,
        regression=regression,
        measures=MEASURES,
        chart=_scatter(predictions) if regression else _roc(predictions, metrics["positive"]),
        importance=detection.importance[:_MAX_ROWS].to_dict("records"),
        tests=tests[:_MAX_ROWS].to_dict("records"),
        n_tests=len(tests),
        n_significant=int((tests["p_corrected"] < 0.05).sum()),
        additive=_additive(detection) if metrics["model"] == "additive" else None,
        left_out=by_reason(metrics["left_out"]),
        with_interval=with_interval,
        cautions=cautions,
        age_separates=age_separates,
        with_norms=bool(detection.cohort.norms_sha256),
        provenance=detection.provenance,
    )


def _network_report(detection: Detection) -> str:
    metrics, provenance = detection.metrics, detection.provenance
    of_disease = dict(list(detection.predictions.groupby("disease")))
    # The page lists the manifests, and the provenance file every recording.
    manifests = {name: provenance.inputs[name] for name in metrics["manifests"]}
    return render(
        "network.html",
        run=metrics,
        regression=False,
        charts=[_roc(of_disease[each["disease"]], each["positive"]) for each in metrics["corpora"]],
        measures=MEASURES,
        vote_measures=VOTE_MEASURES,
        votes=VOTES,
        with_interval=with_interval,
        cautions=cautions,
        provenance=replace(provenance, inputs=manifests),
    )


def _roc(predictions: pd.DataFrame, positive: str) -> dict[str, Any]:
    def path(column: str) -> str:
        if predictions[column].isna().any():
            return ""
        false, true, _ = roc_curve(predictions["actual"] == positive, predictions[column])
        points = zip(100 * false, 100 - 100 * true, strict=True)
        return "M" + "L".join(f"{x:.1f} {y:.1f}" for x, y in points)

    ticks = Axis(low=0, high=1, bins=1).ticks()
    return {"ours": path("score"), "rival": path("age_sex_score"), "ticks": ticks}


def _scatter(predictions: pd.DataFrame) -> dict[str, Any]:
    pairs = predictions[["actual", "predicted"]].to_numpy()
    axis = Axis(low=pairs.min(), high=pairs.max(), bins=1)
    dots = "".join(f"M{axis.percent(x)} {100 - axis.percent(y):.1f}h0" for x, y in pairs)
    return {"dots": dots, "ticks": axis.ticks()}


def _additive(detection: Detection) -> dict[str, Markup | str]:
    """Draw the saved model's curves in the features' own units, and explain one prediction."""
    assert isinstance(detection.model, SavedModel)
    preprocessor, arrays = detection.model.fitted.preprocessor, detection.model.fitted.predictor
    kept, spread = preprocessor.kept, float(arrays["spread"])
    shapes = [
        Shape(
            values=preprocessor.centre[column] + preprocessor.scale[column] * arrays["knots"][n],
            **{name: spread * arrays[name][n] for name in ("effect", "low", "high", "importance")},
        )
        for n, column in enumerate(kept)
    ]
    values, sides = detection.cohort.values, detection.model.metadata.sides
    outcome = f"log odds of {sides[1]}" if sides else detection.metrics["target"]
    speaker = detection.predictions["speaker"].iloc[0]
    theirs = values.loc[[speaker]]
    parts = spread * contributions(arrays, preprocessor.transform(np.asarray(theirs)))[0]
    intercept = float(spread * arrays["intercept"] + arrays["level"])
    return {
        "shapes": shape_functions(shapes, values.iloc[:, kept], outcome),
        "speaker": speaker,
        "sum": explanation(theirs.iloc[0, kept], parts, intercept, outcome, log_odds=bool(sides)),
    }


def shape_functions(shapes: Sequence[Shape], features: pd.DataFrame, outcome: str) -> Markup:
    """Draw the most important curves on one vertical scale, each above its training values.

    `features` has a column for each shape, in the same order and units.
    `outcome` is what the curves add to, such as "log odds of PD".
    """
    measured = np.flatnonzero(features.notna().any()).tolist()
    shown = sorted(measured, key=lambda index: -shapes[index].importance)[:_MAX_CURVES]
    reach = max((np.abs([shapes[i].low, shapes[i].high]).max() for i in shown), default=0) or 1
    effects = Axis(low=-1.05 * reach, high=1.05 * reach, bins=1)
    charts = [_shape_chart(shapes[index], features.iloc[:, index], effects) for index in shown]
    context = {"effects": effects, "n_features": len(shapes), "outcome": outcome}
    return Markup(render("shapes.html", charts=charts, **context))


def _shape_chart(shape: Shape, column: pd.Series, effects: Axis) -> dict[str, Any]:
    sample = Sample.of(column.to_numpy(float))
    axis = Axis.around(sample, shape.values[[0, -1]].tolist())
    across = [0, *map(axis.percent, shape.values.tolist()), 100]

    def points(heights: np.ndarray) -> list[str]:
        pairs = zip(across, np.pad(heights, 1, "edge").tolist(), strict=True)
        return [f"{x:.1f} {100 - effects.percent(y):.1f}" for x, y in pairs]

    return {
        "name": str(column.name),
        "importance": shape.importance,
        "axis": axis,
        "curve": "M" + "L".join(points(shape.effect)),
        "band": "M" + "L".join(points(shape.high) + points(shape.low)[::-1]) + "Z",
        "histogram": axis.histogram(sample),
    }


def explanation(
    values: pd.Series, parts: np.ndarray, intercept: float, outcome: str, *, log_odds: bool
) -> Markup:
    """Show one prediction as a sum. `values` holds the features by name, with NaN where imputed."""
    shown, others = np.split(np.argsort(-np.abs(parts), kind="stable"), [_MAX_BARS])
    rest, total = parts[others].sum(), intercept + parts.sum()
    html = render(
        "explanation.html",
        rows=[(values.index[i], float(values.iloc[i]), parts[i]) for i in shown],
        n_others=len(others),
        rest=rest,
        reach=max(np.abs(parts).max(), abs(rest)) or 1,
        intercept=intercept,
        total=total,
        score=expit(total) if log_odds else None,
        outcome=outcome,
    )
    return Markup(html)
