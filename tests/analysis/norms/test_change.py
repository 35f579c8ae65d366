import numpy as np
import pandas as pd
import pytest
from bs4 import BeautifulSoup
from hypothesis import given, settings
from hypothesis import strategies as st

from speechnorms.analysis.norms import build_norms, score, write_norms, write_scores
from speechnorms.analysis.norms.outputs import sheets
from speechnorms.analysis.norms.reliability import agreement
from speechnorms.analysis.norms.report.page import norms_report
from speechnorms.analysis.norms.scoring.report import scores_report
from tests.cohorts import STABLE_SHAPES, stable_visits

VOICE = ["f0_mean_hz", "hnr_db", "mfcc2_mean_db"]


def reliability(table, **options):
    norms = build_norms(table, controls="all", by=[], **options)
    return sheets(norms)["reliability"].set_index("feature")


def voices(trials=1, visits=2):
    """100 speakers at 20 ± 3, whose visits vary by an SD of 1 and whose trials by another 1."""
    rng = np.random.default_rng(0)
    shape = (100, visits, trials, len(VOICE))
    values = rng.normal(20, 3, (100, 1, 1, 3)) + rng.normal(size=(100, visits, 1, 3))
    keys = pd.MultiIndex.from_product(map(range, shape[:3]), names=["speaker", "day", "trial"])
    table = pd.DataFrame((values + rng.normal(size=shape)).reshape(-1, 3), keys, VOICE)
    return table.reset_index().assign(task="a", kind="vowel", snr_db=40, decay_time_s=0.08)


@pytest.fixture(scope="module")
def voice_norms():
    return build_norms(voices())


def patient(*visits):
    usual = dict.fromkeys(VOICE, 20.0) | {"speaker": "p", "snr_db": 40, "decay_time_s": 0.08}
    return pd.DataFrame([usual | {"day": 30 * n} | own for n, own in enumerate(visits)])


def test_the_icc_is_that_of_the_two_way_analysis_of_variance():
    # The speakers' mean square is 2 x 25, the occasions' 3 x 2, and the residual one 2.
    table = np.array([[0, 0], [4, 8], [9, 11]]) + np.array([[0, 0], [-1, -1], [0, 0]])
    speakers, occasions = np.indices(table.shape).reshape(2, -1)
    found = agreement(table.ravel().astype(float), speakers, occasions)
    assert found.icc == pytest.approx((50 - 2) / (50 + 2 + 2 * (6 - 2) / 3))
    assert found.sem == pytest.approx(np.sqrt((6 + 2 * 2) / 3))
    assert found.mdc95 == pytest.approx(2.7718 * found.sem, rel=1e-4)


def test_the_interval_holds_the_true_icc_though_speakers_miss_visits():
    rng, n_held = np.random.default_rng(0), 0
    for _ in range(400):
        counts = np.r_[4, 4, rng.integers(2, 5, 28)]
        speakers = np.arange(30).repeat(counts)
        occasions = np.concatenate([np.arange(n) for n in counts])
        values = rng.normal(0, np.sqrt(1.5), 30)[speakers] + rng.normal(size=len(speakers))
        found = agreement(values, speakers, occasions)
        n_held += found.icc_ci_low < 0.6 < found.icc_ci_high
    assert 0.92 < n_held / 400 < 0.98


@settings(max_examples=6)
@given(st.integers(0, 1000), st.booleans())
def test_the_order_of_the_rows_does_not_matter(seed, is_numbered):
    table = stable_visits(20, seed=0, visits=3)[["speaker", "day", "gamma"]]
    table = table if is_numbered else table.drop(columns="day")
    found = [build_norms(each, by=[]) for each in (table, table.sample(frac=1, random_state=seed))]
    first, second = (each.tasks[0].features[0].reliability.agreement for each in found)
    assert vars(second) == pytest.approx(vars(first))


def test_limits_come_from_first_visits_and_reliability_from_all():
    table = stable_visits(200, seed=0)
    table.loc[table["day"] > 0, "gaussian"] += 10
    for unused in ("day", "visit_number"):
        own = table.drop(columns=unused)
        limits = build_norms(own, features="gaussian").to_frame().iloc[0]
        assert limits["upper"] == pytest.approx(20 + 1.96 * np.sqrt(5), abs=1)
        row = reliability(own).loc["gaussian"]
        assert row["practice_shift"] == pytest.approx(10, abs=0.3)
        assert row["repeats"] == ("visits" if unused == "day" else "days apart")
    assert "too unreliable" in row["status"]
    assert (row["n_speakers"], row["days_apart"]) == (200, 30)


def test_the_report_ranks_features_by_reliability_and_marks_the_poor_ones():
    table = stable_visits(100, seed=0)[["speaker", "day", "gaussian", "skewed_error"]]
    table["exact"] = table.index // 2 + table["day"] / 300
    report = BeautifulSoup(norms_report(build_norms(table)), "html.parser")
    rows = report.find("summary", string="How reliable each measure is").parent.select("tbody th")
    assert [row.get_text() for row in rows] == ["exact", "gaussian", "skewed_error unreliable"]


def test_a_second_visit_does_not_stand_in_for_a_first_with_symptoms():
    table = stable_visits(50, seed=0).assign(symptoms=["yes", "no"] * 5 + ["no"] * 90)
    assert build_norms(table, features="gamma").n_speakers == 45


def test_patients_and_replaced_takes_are_no_repeats():
    table = stable_visits(60, seed=0).assign(group="control", flags="")
    table.loc[:19, "group"], table.loc[21:39:2, "flags"] = "patient", "replaced"
    assert set(sheets(build_norms(table))["reliability"]["n_speakers"]) == {40}


def test_stable_speakers_are_seldom_called_changed_at_any_level():
    norms = build_norms(stable_visits(1000, seed=0), features=list(STABLE_SHAPES))
    found = score(stable_visits(3000, seed=1), norms).changes
    assert found.groupby("feature")["changed"].mean().between(0.03, 0.075).all()
    skewed = found.query("feature == 'log_normal'")
    levels = pd.qcut(skewed["from_value"] * skewed["to_value"], 3)
    assert skewed.groupby(levels, observed=True)["changed"].mean().between(0.03, 0.075).all()
    assert (found["changed"] == (found["change"].abs() > found["mdc95"])).all()


def test_one_take_is_allowed_more_change_than_the_mean_of_several():
    norms = build_norms(voices(trials=4))
    one = score(patient({}, {}), norms).changes["mdc95"][0]
    four = score(pd.concat([patient({}, {})] * 4, ignore_index=True), norms).changes["mdc95"][0]
    assert (one, four) == pytest.approx(2.77 * np.sqrt([2, 1.25]), rel=0.12)


def test_trials_cannot_show_that_a_change_between_days_is_real():
    table = voices(trials=3, visits=1)
    assert set(reliability(table)["repeats"]) == {"trials"}
    found = score(patient({}, {"hnr_db": 5}), build_norms(table)).changes.set_index("feature")
    assert not found.loc["f0_mean_hz", "changed"]
    assert found.loc["hnr_db", "changed"] is pd.NA
    assert "trials of one sitting" in found.loc["hnr_db", "note"]


@pytest.mark.parametrize(
    ("first", "second", "why"),
    [
        ({}, {"snr_db": 15}, "later recording has more background noise"),
        ({"decay_time_s": 0.3}, {}, "earlier recording has more room echo"),
        ({"browser": "Safari on iOS"}, {"browser": "Edge on Windows"}, "different devices"),
    ],
)
def test_a_change_that_the_recording_could_explain_is_not_called(voice_norms, first, second, why):
    takes = patient(first, second | dict.fromkeys(VOICE, 9.0))
    found = score(takes, voice_norms).changes.set_index("feature")
    assert list(found.loc[VOICE, "changed"].isna()) == [False, True, True]
    assert found.loc["f0_mean_hz", "changed"]
    assert why in found.loc["hnr_db", "note"]


def test_what_follows_the_microphone_changes_only_if_that_is_the_same(voice_norms):
    takes = patient({}, {"mfcc2_mean_db": 9.0})
    called = [
        score(takes, voice_norms, same_microphone=same).changes["changed"].sum()
        for same in (False, True)
    ]
    assert called == [0, 1]


def test_each_visit_is_compared_with_the_last_and_the_first(voice_norms, tmp_path):
    takes = patient({}, {"hnr_db": 17.0}, {"hnr_db": 14.0, "f0_mean_hz": np.nan})[::-1]
    write_norms(voice_norms, tmp_path / "norms")
    write_scores(score(takes, tmp_path / "norms"), tmp_path / "p.csv")
    found = pd.read_csv(tmp_path / "p.change.csv").query("feature == 'hnr_db'")
    assert found[["from_visit", "to_visit", "days", "change", "changed"]].to_numpy().tolist() == [
        [1, 2, 30, -3, False],
        [1, 3, 60, -6, True],
        [2, 3, 30, -3, False],
    ]
    report = BeautifulSoup((tmp_path / "p.html").read_text(encoding="utf-8"), "html.parser")
    over_time, *visits = (" ".join(each.get_text(" ").split()) for each in report.select(".visit"))
    assert "not at the latest visit: Mean pitch." in over_time
    assert "Fell since the first visit: Harmonics-to-noise ratio" in over_time
    assert [f"Visit {n}" in page for n, page in enumerate(visits, 1)] == [True] * 3
    [plot] = [each for each in report.select("figure") if "Harmonics" in each.get_text()]
    assert [mark["class"] for mark in plot.select("circle")] == [
        ["stable"],
        ["stable"],
        ["changed"],
    ]
    assert plot.select(".norm")
    assert plot.select(".steady")

    write_scores(score(takes[:1], tmp_path / "norms"), tmp_path / "p.csv")
    assert not (tmp_path / "p.change.csv").exists()


def test_a_visit_without_a_usable_take_is_not_passed_over_in_silence(voice_norms):
    takes = patient({"accepted": True}, {"accepted": True}, {"accepted": False})
    report = scores_report(score(takes, voice_norms))
    assert report.count("also made 1 visit with no usable recording") == 3
    assert "No clear change since the first" not in report


def test_norms_without_repeats_give_the_change_but_do_not_judge_it():
    scores = score(patient({}, {"hnr_db": 5.0}), build_norms(voices(visits=1)))
    assert scores.changes["change"].min() == -15
    assert scores.changes["changed"].isna().all()
    assert "No change between visits could be judged: the norms have too few" in scores.summary


def test_visits_in_no_known_order_give_no_change(voice_norms):
    scores = score(patient({"visit": "zq"}, {"visit": "ab"}).drop(columns="day"), voice_norms)
    assert scores.changes is None
    assert any("no clear order: p" in note for note in scores.notes)


def test_a_date_tells_visits_apart_in_any_letter_case(voice_norms):
    takes = patient({"Date": "2026-03-25"}, {"Date": "2026-01-13"}).drop(columns="day")
    assert set(score(takes, voice_norms).changes["days"]) == {71}


def test_a_column_of_weekdays_orders_nothing():
    table = stable_visits(50, seed=0).drop(columns="visit_number").assign(day=["Mon", "Tue"] * 50)
    assert build_norms(table, features="gamma").tasks[0].n_takes == 100


def over_time(takes, norms):
    report = BeautifulSoup(scores_report(score(takes, norms)), "html.parser")
    return " ".join(report.get_text(" ").split()), report.select_one(".over-time")


def test_visits_on_one_day_are_trials():
    assert set(reliability(stable_visits(50, seed=0).assign(day=0))["repeats"]) == {"trials"}


def test_a_measure_is_not_lost_while_one_trial_has_it(voice_norms):
    text, _ = over_time(patient({}, {}, {"day": 30, "hnr_db": np.nan}), voice_norms)
    assert "No clear change since the first visit" in text
    assert "Could be measured at" not in text


def test_a_measure_without_any_value_has_no_plot(voice_norms):
    _, page = over_time(patient({"hnr_db": np.nan}, {"hnr_db": np.nan}), voice_norms)
    [empty] = [each for each in page.select("figure") if not each.svg]
    assert "Harmonics" in empty.get_text()
    assert "No visit has a value" in empty.get_text()


def test_the_page_names_the_visits_of_a_task_that_some_visits_lack():
    norms = build_norms(pd.concat([voices(), voices().assign(task="b")], ignore_index=True))
    usual = patient({}, {}, {}).assign(task="a")
    worse = patient({}, {"hnr_db": 5, "f0_mean_hz": np.nan}).assign(task="b")
    text, _ = over_time(pd.concat([usual, worse], ignore_index=True), norms)
    assert "Fell from visit 1 to visit 2: Harmonics" in text
    assert "Could be measured at first, but not at visit 2: Mean pitch in b" in text
    text, _ = over_time(pd.concat([usual, worse.assign(day=[30, 60])], ignore_index=True), norms)
    assert "Fell since visit 2: Harmonics" in text


def test_the_earliest_visit_of_a_table_is_not_always_the_first(voice_norms):
    text, _ = over_time(patient({"visit_number": 2}, {"visit_number": 3}), voice_norms)
    assert "No clear change since visit 2 in" in text
    assert "30 days after visit 2" in text
