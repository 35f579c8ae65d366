import json
from contextlib import nullcontext

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from scipy.special import expit
from sklearn.metrics import roc_auc_score

from speechnorms.analysis.cli.classify import command
from speechnorms.analysis.cli.predict import command as predict_command
from speechnorms.analysis.detection import classify, mcnemar, predict, write_detection
from speechnorms.analysis.detection.evaluation import metrics
from speechnorms.analysis.detection.inputs.cohort import read_cohort
from speechnorms.analysis.detection.models import splits, training
from speechnorms.analysis.detection.options import CHOICES, NETWORK_EPOCHS, DetectionOptions
from speechnorms.analysis.errors import SpeechnormsError
from speechnorms.analysis.norms import build_norms, write_norms
from tests.cohorts import cohort

CLASSIFIERS = [name for name in CHOICES["model"] if name not in ("ridge", *NETWORK_EPOCHS)]


def run(table, target="group", **options):
    return classify(table, target, **{"folds": 3} | options)


def features(table, **options):
    return list(read_cohort(table, "group", DetectionOptions(**options), None).values)


@pytest.mark.parametrize("model", CLASSIFIERS)
def test_random_labels_on_many_similar_takes_give_chance(model):
    if model == "additive":
        pytest.importorskip("torch")
    # Under chance the SD of AUC is sqrt(121 / (12 * 60 * 60)) = 0.053. A leak would give 1.
    found = run(cohort(120, takes=8), model=model, folds=2)
    assert found.metrics["auc"] == pytest.approx(0.5, abs=0.17)
    assert len(found.predictions) == 120


@pytest.mark.parametrize("quieter_db", [0, 15])
def test_groups_that_were_recorded_in_other_rooms_are_named_unasked(quieter_db):
    table = cohort(30)
    table["snr_db"] = np.random.default_rng(0).normal(25, 3, 30)
    table["snr_db"] += quieter_db * (table["group"] == "patient")
    notes = " ".join(run(table, model="lda").metrics["notes"])
    assert ("recordings differ in noise" in notes) == bool(quieter_db)


def test_selecting_among_many_random_features_gives_chance():
    assert run(cohort(60, features=100), select=5, model="lda").metrics["auc"] < 0.7


def test_leaving_one_out_does_not_tilt_scores_against_the_speaker():
    # A model with nothing to go on learns only the share of patients, which must not move.
    target = (np.arange(20) < 7).astype(float)
    parts = splits.folds(target, 20, np.random.default_rng(0), groups=True)
    assert {target[train].mean() for train, _ in parts} == {6 / 18}


@settings(max_examples=20)
@given(st.integers(5, 30), st.integers(5, 30), st.integers(2, 70))
def test_every_speaker_is_tested_once_and_unseen(controls, patients, count):
    target = np.repeat([0.0, 1.0], [controls, patients])
    parts = splits.folds(target, count, np.random.default_rng(0), groups=True)
    assert sorted(np.concatenate([test for _, test in parts])) == list(range(len(target)))
    assert not any(set(train) & set(test) for train, test in parts)


def test_auc_agrees_with_scikit_learn_on_ties():
    truth, scores = np.random.default_rng(0).integers(0, [[2], [4]], (2, 50))
    assert metrics.auc(truth, scores) == pytest.approx(roc_auc_score(truth, scores))


@pytest.mark.parametrize("regression", [False, True])
@pytest.mark.parametrize("name", ["lasso", "tree", "forest", "boosting", "svm", "svm-poly"])
def test_arrays_predict_as_scikit_learn_does(name, regression):
    values = np.random.default_rng(0).normal(size=(60, 3))
    target = np.where(values[:, 0] + values[:, 1] > np.median(values[:, :2].sum(1)), 1.0, 0)
    target = 2 * target - 1 if regression else target  # already of mean 0 and SD 1
    fitted = training.fit(
        values, target, DetectionOptions(model=name), regression=regression, tune=False
    )
    seen, new = (fitted.preprocessor.transform(rows) for rows in (values, values[::-1] * 0.9))
    setting = training._GRIDS.get(name, [1])[-1]
    oracle = training._estimator(name, regression, setting, 0, seen.shape)
    oracle.fit(seen, target, sample_weight=np.ones(60))
    if regression:
        expected = oracle.predict(new)
    elif name.startswith("svm"):
        expected = expit(oracle.decision_function(new))
    else:
        expected = oracle.predict_proba(new)[:, 1]
    assert fitted.predict(values[::-1] * 0.9) == pytest.approx(expected)


@pytest.mark.parametrize(
    "options",
    [{"reduce": "pca"}, {"reduce": "prototypes"}, {"normalise": "controls"}, {"holdout": "0.4"}],
)
def test_a_planted_difference_is_found(options):
    found = run(cohort(60, shift=2.5), **options)  # the true AUC is Φ(2.5 / √2) = 0.96
    assert found.metrics["auc"] > 0.85
    assert found.importance["feature"].iloc[0] == found.tests["feature"].iloc[0] == "m0"


@pytest.mark.parametrize(
    "options",
    [
        *({"model": name, "select": 3} for name in ("logistic", "tree", "svm", "neighbours")),
        *({"model": name, "reduce": "pca"} for name in ("logistic", "svm")),
        {"model": "additive", "select": 3},
    ],
)
def test_importance_takes_short_cuts_to_the_same_predictions(options):
    if options["model"] == "additive":
        pytest.importorskip("torch")
    values, others = np.random.default_rng(0).normal(size=(2, 30, 4))
    values[0, 1] = others[1, 1] = np.nan
    target = (values[:, 3] > values[:, 2]).astype(float)
    fitted = training.fit(values, target, DetectionOptions(**options), regression=False, tune=False)
    expected = [fitted.predict(np.where(np.arange(4) == n, others, values)) for n in range(4)]
    assert fitted.predict_swapped(values, others) == pytest.approx(np.array(expected))


def test_an_interval_is_that_of_scikit_learns_auc_on_the_resamples():
    truth, scores = np.random.default_rng(0).integers(0, [[2], [4]], (2, 30))
    scorer = metrics.Scorer(truth=truth, regression=False, cross_validated=False, seed=0)
    expected = [roc_auc_score(truth, scores, sample_weight=row) for row in scorer._counts[:20]]
    assert scorer._resampled_auc(scores)[:20] == pytest.approx(expected)


def test_ten_speakers_who_are_all_told_apart_leave_room_for_doubt():
    truth = np.repeat([0.0, 1.0], 5)
    scorer = metrics.Scorer(truth=truth, regression=False, cross_validated=False, seed=0)
    found = scorer.summary(truth) | scorer.difference(truth, truth)
    wilson = stats.binomtest(5, 5).proportion_ci(method="wilson")
    assert found["sensitivity_ci"] == found["specificity_ci"] == pytest.approx(list(wilson))
    # Newcombe's variance at 0.6427 is 0.03323, and 1 - 1.96 * sqrt(0.03323) is 0.6427.
    assert found["auc_ci"] == pytest.approx([0.6427, 1], abs=1e-4)
    assert found["balanced_accuracy_ci"][0] < 0.7
    assert found["difference_ci"] == pytest.approx([-0.3573, 0.3573], abs=1e-4)
    assert run(cohort(10, shift=20)).metrics["auc_ci"][0] < 0.6


@pytest.mark.parametrize("sizes", [(5, 5), (6, 25)])
def test_intervals_from_few_speakers_hold_a_high_auc(sizes):
    truth, rng = np.repeat([1.0, 0.0], sizes), np.random.default_rng(0)
    scorer = metrics.Scorer(truth=truth, regression=False, cross_validated=False, seed=0)
    scores = truth * stats.norm.ppf(0.95) * np.sqrt(2) + rng.normal(size=(150, len(truth)))
    low, high = np.transpose([scorer.summary(each)["auc_ci"] for each in scores])
    assert np.mean((low <= 0.95) & (high >= 0.95)) >= 0.92


def test_a_clinical_scale_is_no_feature_whatever_its_name():
    table, rng = cohort(), np.random.default_rng(1)
    points = rng.integers(0, 20, 40) + 8 * (table["group"] == "patient")
    table = table.assign(
        zq=points, halves=(points / 2).mask(points == 9), n_words=points[::-1].array
    )
    found = run(table).metrics
    assert found["features"] == ["m0", "m1", "m2", "m3"]
    assert features(table, roles="n_words=feature") == ["m0", "m1", "m2", "m3", "n_words"]
    assert "like a clinical scale" in found["left_out"]["zq"]
    assert features(table, features="zq") == ["zq"]
    assert features(table[["speaker", "group", "zq"]]) == ["zq"]


def test_a_score_that_contains_the_target_is_no_feature():
    table, rng = cohort(), np.random.default_rng(1)
    table["motor_scale"] = 20 + 4 * table["m0"] + rng.normal(0, 4, 40)
    table["total_scale"] = table["motor_scale"] + rng.normal(8, 3, 40)
    table["pitch_scale"] = rng.normal(size=40)
    found = run(table, "motor_scale").metrics
    assert found["features"] == ["m0", "m1", "m2", "m3", "pitch_scale"]


def test_only_measures_of_speech_are_features():
    table = cohort(takes=2)
    ill, noise = table["group"] == "patient", np.random.default_rng(1).random(len(table))
    facts = ["duration_s", "sample_rate", "snr_db", "subject_no", "vhi"]
    table = table.assign(**dict.fromkeys(facts, noise), code7=ill * 7, blurred=ill + noise / 10)
    table = table.assign(shoe=table["age"] / 2, n=table.index, gap=np.where(ill, noise, np.nan))
    table = table.assign(path="a.wav")
    assert features(table, roles={"vhi": "covariate"}) == ["m0", "m1", "m2", "m3"]
    assert "hold numbers: m0, m1, m2, m3, vhi." in run(table).metrics["notes"][-1]
    with pytest.raises(SpeechnormsError, match="code7 gives the target away"):
        run(table, features=["m0", "code7"])


@pytest.mark.parametrize("whole", [False, True])
def test_a_true_feature_may_separate_the_groups_completely(whole):
    table = cohort(shift=20)
    found = run(table.assign(m0=(10 * table["m0"]).round()) if whole else table).metrics
    assert found["auc"] == 1
    assert "m0 alone separates" in found["notes"][0]


def test_identical_numbered_takes_keep_their_features():
    table = cohort(shift=3).rename(columns={"m1": "voice_onset_time", "m2": "breath_group_s"})
    table = pd.concat([table.assign(rep=n) for n in (1, 2, 3)], ignore_index=True)
    found = run(table).metrics
    assert found["features"] == ["m0", "voice_onset_time", "breath_group_s", "m3"]
    assert found["left_out"]["rep"] == "counts the takes"


def test_a_feature_of_one_task_is_no_fact_of_the_speaker():
    table = cohort(takes=2).assign(task=["read", "vowel"] * 40)
    table["m0"] = table["m0"].where(table["task"] == "vowel")
    assert "vowel: m0" in features(table)


def test_an_unlucky_age_model_does_not_flatter_speech():
    found = run(cohort(seed=0)).metrics
    assert found["age_sex"]["auc"] < 0.4
    assert found["age_sex"]["difference"] == pytest.approx(found["auc"] - 0.5)
    assert (
        "worse than guessing. The speech model is not shown to do better than"
        in found["findings"][1]
    )


def test_a_foreign_table_is_never_split_by_row(tmp_path):
    table = cohort(takes=3)
    table = table.assign(name=table.pop("speaker") + "_" + (table.index % 3).astype(str))
    table = table.drop(columns="speaker", errors="ignore")
    with pytest.raises(SpeechnormsError, match="no column"):
        run(table, speaker="speaker")
    for options in ({}, {"row_per_speaker": True}, {"speaker": "name"}):
        with pytest.raises(SpeechnormsError, match="speaker_pattern"):
            run(table, **options)
    found = run(table, speaker="name", speaker_pattern="(.*)_")
    assert found.metrics["n_speakers"] == 40
    write_detection(found, tmp_path)
    assert predict(table, tmp_path).predictions["in_training"].tolist() == [True] * 40
    assert len(predict(cohort(12, seed=1), tmp_path).predictions) == 12


def test_a_speaker_in_two_groups_is_refused():
    table = cohort(takes=2)
    table.loc[0, "group"] = "other"
    with pytest.raises(SpeechnormsError, match="speaker s0-000 has group"):
        run(table)


def test_control_and_healthy_are_one_group():
    table = cohort()
    table.loc[(table["group"] == "Control") & (table.index > 20), "group"] = "HEALTHY"
    found = run(table).metrics
    assert (found["positive"], found["n_positive"]) == ("patient", 20)


def test_several_groups_and_tasks():
    table = cohort(60, takes=2, shift=3).assign(task=["read", "vowel"] * 60)
    table.loc[(table["group"] == "patient") & (table.index < 60), "group"] = "other"
    found = run(table).metrics
    assert [pair["name"] for pair in found["pairs"]] == [
        *("other against Control", "patient against Control", "patient against other")
    ]
    assert found["features"][::4] == ["read: m0", "vowel: m0"]


def test_a_score_is_predicted_down_to_its_noise(tmp_path):
    table = cohort(100)
    table["mmse"] = 20 + 4 * table["m0"] + np.random.default_rng(1).normal(0, 2, 100)
    found = run(table, "mmse")
    assert found.metrics["rmse"] == pytest.approx(2, abs=0.4)
    write_detection(found, tmp_path)
    assert "is better than guessing the mean" in (tmp_path / "report.html").read_text("utf-8")


def test_norms_must_be_of_other_speakers(tmp_path):
    table = cohort(130, shift=3)
    write_norms(build_norms(cohort(130, seed=1, patients=0), by=[]), tmp_path / "others")
    found = run(pd.concat([table, table[:1].assign(speaker="twin")]), norms=tmp_path / "others")
    assert found.metrics["n_speakers"] == 130
    assert found.metrics["auc"] > 0.9
    write_detection(found, tmp_path / "run")
    assert len(predict(table, tmp_path / "run", norms=tmp_path / "others").predictions) == 130
    with pytest.raises(SpeechnormsError, match="norms that it was fitted with"):
        predict(table, tmp_path / "run")
    renamed = table.assign(speaker="x" + table["speaker"])
    write_norms(build_norms(renamed, by=[]), tmp_path / "same")
    with pytest.raises(SpeechnormsError, match="made from takes of this table"):
        run(table, norms=tmp_path / "same")


@pytest.mark.parametrize(("digits", "shared"), [(8, True), (8, False), (5, False)])
def test_one_speaker_at_the_edge_of_the_norms_is_known_and_strangers_are_not(
    tmp_path, digits, shared
):
    def measured(table):
        rounded = table[["m0", "m1"]].map(lambda value: float(f"{20 + value:.{digits}g}"))
        return table[["speaker", "group"]].assign(hnr_db=rounded["m0"], f0_mean_hz=rounded["m1"])

    reference, table = measured(cohort(130, seed=1, patients=0)), measured(cohort(1000))
    write_norms(build_norms(reference, by=[]), tmp_path)
    table = pd.concat([table, reference.nlargest(int(shared), "hnr_db")])
    with pytest.raises(SpeechnormsError, match="made from takes") if shared else nullcontext():
        read_cohort(table, "group", DetectionOptions(), tmp_path)


def test_codes_and_shares_may_be_numbers_from_python():
    table = cohort(60)
    table["group"] = np.where(table["group"] == "patient", 3, 7)
    found = run(table, negative=7, holdout=0.5).metrics
    assert (found["positive"], found["n_speakers"]) == ("3", 30)


def test_the_commands_show_age_and_apply_the_model(tmp_path):
    table = cohort(shift=3).rename(columns={"m1": "<b>m1"})
    table["age"] += 40 * (table["group"] == "patient")
    table.assign(simulated=True).to_csv(tmp_path / "t.csv", index=False)
    out = tmp_path / "run"
    said = CliRunner().invoke(command, [str(tmp_path / "t.csv"), "--target", "group", "-o", out])
    page = (out / "report.html").read_text("utf-8")
    assert all("Age alone separates" in t and "Simulated data" in t for t in (said.output, page))
    assert '<p class="notice">Age alone separates' in page
    assert "<p>AUC " in page
    assert "<b>m1" not in page
    assert json.loads((out / "metrics.json").read_text())["auc"] > 0.9

    new = cohort(shift=3, seed=1).rename(columns={"m1": "<b>m1"})
    pd.concat([new, table[:1], table[1:2].assign(speaker="renamed")]).to_csv(tmp_path / "new.csv")
    arguments = [str(tmp_path / "new.csv"), "--model", out, "-o", tmp_path / "p.csv"]
    assert CliRunner().invoke(predict_command, arguments).exit_code == 0
    applied = pd.read_csv(tmp_path / "p.csv")
    assert applied["in_training"].tolist() == [False] * 40 + [True] * 2
    assert (applied["predicted"][:40] == new["group"]).mean() > 0.8
    (out / "model.safetensors").write_bytes(b"not a model")
    with pytest.raises(SpeechnormsError, match="no model"):
        predict(new, out)


def test_a_users_file_is_refused_before_the_table_is_read(tmp_path):
    (mine := tmp_path / "report.html").write_text("mine")
    said = CliRunner().invoke(command, [str(mine), "--target", "group", "-o", tmp_path])
    assert "report.html is not from an earlier run" in str(said.exception)


def test_mcnemar_counts_the_speakers_on_whom_runs_disagree(tmp_path):
    for name, predicted in (("a", "yyyyyyynyn"), ("b", "nnnnnnnyyn")):
        (tmp_path / name).mkdir()
        rows = {"speaker": range(10), "actual": "y", "predicted": list(predicted), "score": 0.5}
        pd.DataFrame(rows).to_csv(tmp_path / name / "predictions.csv", index=False)
    test = mcnemar(tmp_path / "a", tmp_path / "b")
    assert (test.only_first_right, test.only_second_right) == (7, 1)
    assert test.p_value == pytest.approx(2 * (1 + 8) / 2**8)


def test_a_cross_validated_interval_has_twice_the_variance():
    low, high = run(cohort(200)).metrics["auc_ci"]
    standard_error = np.sqrt(201 / (12 * 100 * 100))  # of AUC under chance
    assert high - low == pytest.approx(2 * 1.96 * np.sqrt(2) * standard_error, rel=0.1)
