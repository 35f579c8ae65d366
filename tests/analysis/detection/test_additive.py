import subprocess
import sys
from importlib.util import find_spec

import numpy as np
import pandas as pd
import pytest
from bs4 import BeautifulSoup
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from speechnorms.analysis.detection.models.additive import (
    AdditiveClassifier,
    AdditiveRegressor,
    Shape,
)
from speechnorms.analysis.detection.report import explanation, shape_functions

needs_torch = pytest.mark.skipif(not find_spec("torch"), reason="needs torch")


@needs_torch
def test_a_u_and_a_step_are_recovered_and_other_features_stay_flat():
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.uniform(-2, 2, (500, 3)), np.full(500, 0.1)])
    y = 50 + 10 * (X[:, 0] ** 2 + np.sign(X[:, 1]) + rng.normal(0, 0.5, 500))
    u, step, null, constant = AdditiveRegressor(10).fit(X, y).shapes()
    # x² averages 4/3 between -2 and 2, and the curves are centred.
    assert u.effect == pytest.approx(10 * (u.values**2 - 4 / 3), abs=3)
    away = np.abs(step.values) > 0.3
    assert step.effect[away] == pytest.approx(10 * np.sign(step.values[away]), abs=2)
    assert np.abs(null.effect).max() < 1.5
    assert constant.effect == pytest.approx(0, abs=1e-3)


@needs_torch
def test_linear_data_go_about_as_well_as_with_logistic_regression():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2200, 10))
    y = np.where(rng.random(2200) < expit(X[:, :5].sum(1)), "patient", "control")
    models = [model.fit(X[:200], y[:200]) for model in (AdditiveClassifier(), LogisticRegression())]
    ours, linear = (roc_auc_score(y[200:], m.predict_proba(X[200:])[:, 1]) for m in models)
    assert ours > linear - 0.03
    assert np.mean(models[0].predict(X) == models[1].predict(X)) > 0.85


@needs_torch
def test_speakers_with_random_labels_are_not_learnt_by_heart():
    rng = np.random.default_rng(0)
    speakers = np.repeat(np.arange(440), 8)
    X = rng.normal(size=(440, 20))[speakers] + rng.normal(0, 0.05, (len(speakers), 20))
    y, seen = speakers % 2, speakers < 40
    honest, leaky = (
        AdditiveClassifier(10).fit(X[seen], y[seen], groups=groups).decision_function(X[~seen])
        for groups in (speakers[seen], None)
    )
    # Three standard errors of an AUC for 200 against 200: 3 * sqrt(401 / (12 * 200²)) = 0.087.
    assert roc_auc_score(y[~seen], honest) == pytest.approx(0.5, abs=0.087)
    assert honest.std() < leaky.std() / 3


@needs_torch
@settings(max_examples=6, deadline=None)
@given(st.integers(2, 30), st.integers(0, 99))
def test_contributions_are_centred_add_up_and_repeat(n, seed):
    rng = np.random.default_rng(seed)
    X = np.column_stack([rng.standard_cauchy(n), rng.integers(2, size=n)])
    y, weights = np.arange(n) % 2, rng.uniform(0.1, 2, n)
    model = AdditiveClassifier(3, seed).fit(X, y, weights)
    parts = model.contributions(X)
    assert np.average(parts, 0, weights) == pytest.approx(0, abs=1e-4)
    assert expit(parts.sum(1) + model.intercept_) == pytest.approx(model.predict_proba(X)[:, 1])
    # A row without weight changes nothing.
    again = AdditiveClassifier(3, seed).fit([*X, [99, 1]], [*y, 0], [*weights, 0])
    assert np.array_equal(again.curves_, model.curves_)


def test_without_torch_a_model_predicts_and_fitting_says_what_to_install():
    script = """
import sys
import numpy as np
from speechnorms.analysis.detection.models.additive import AdditiveRegressor
assert "torch" not in sys.modules
model = AdditiveRegressor()
model.knots_, model.intercept_ = np.array([[0, 2]]), np.array([10])
model.curves_ = np.array([[[0, 2]], [[0, 6]]])
print(model.predict([[1], [9]]).tolist())
sys.modules["torch"] = None
model.fit(np.eye(2), np.arange(2))
"""
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert run.stdout.strip() == "[12.0, 14.0]"  # the members' mean rises from 0 to 4, then stays
    assert 'pip install "torch>=' in run.stderr.splitlines()[-1]


def test_curves_are_drawn_in_the_features_own_units_with_names_as_text():
    ramp = np.array([-1.0, 1.0])
    shape = Shape(values=150 + 50 * ramp, effect=ramp, low=ramp, high=ramp, importance=0.5)
    features = pd.DataFrame({"<i>f0": [100, 150, np.nan, 200]})
    page = BeautifulSoup(shape_functions([shape], features, "x"), "html.parser")
    assert page.b.text == "<i>f0"
    assert [tick.text for tick in page.select(".axis span")][::5] == ["100", "200"]
    # Margins of 4% across and 5% up: 4 / 108 = 3.7%, and 0.05 / 2.1 = 2.4%.
    assert "L3.7 97.6L96.3 2.4" in page.select_one(".effect")["d"]


def test_an_explanation_adds_up():
    values = pd.Series([*range(11), np.nan], [f"<f{n}>" for n in range(12)])
    parts = np.array([0.1] * 11 + [-2])
    page = BeautifulSoup(explanation(values, parts, 0.9, "odds", log_odds=True), "html.parser")
    rows = [list(row.stripped_strings) for row in page.select("tr")]
    assert rows[2] == ["<f11>", "missing, imputed", "−2.00"]
    assert rows[-2] == ["2 other features", "+0.20"]
    assert rows[-1] == ["Sum: odds", "0.00", "score 0.50"]  # 0.9 + 1.1 - 2
