"""`score --compare`: the tables, their intervals, and the files."""

import json
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from speechnorms.analysis.errors import SpeechnormsError
from speechnorms.analysis.feature_group import Feature
from speechnorms.analysis.features.catalogue import CATALOGUE
from speechnorms.analysis.norms import build_norms, score, write_norms, write_scores
from speechnorms.analysis.norms.scoring.groups import estimates
from speechnorms.collector.cli import main
from tests.cohorts import cohort

LIMITS = pd.DataFrame({"feature": list("abcd"), "lower": 0, "upper": 10})


@pytest.fixture
def study():
    """Of the patients, p1 has three takes, p2 lacks two values, and p3's take was refused."""
    rows = [
        ("c1", "control", "f", 30, 5, 5, 5, 5, True),
        ("c2", "Control", "m", 40, 5, 5, 5, 11, True),
        *[("p1", "ALS", "f", 60, 20, -10, 5, 5, True)] * 3,
        ("p2", "ALS", "", 70, 5, 5, np.nan, np.nan, True),
        ("p3", "ALS", "m", 80, 5, 5, 5, 5, False),
        ("x1", "", "m", 50, 99, 99, 99, 99, True),
    ]
    table = pd.DataFrame(rows, columns=["speaker", "dx", "sex", "age", *"abcd", "accepted"])
    return table.assign(path=[f"{n}.wav" for n in table.index])


def test_each_speaker_counts_once_and_gaps_are_counted_by_group(study):
    found = score(study, LIMITS, compare="DX").comparison
    groups = found.groups.set_index("group")
    assert list(groups.index) == ["control", "ALS"]
    assert list(groups["share_outside"]) == [(0 + 1 / 4) / 2, (2 / 4 + 0) / 2]
    assert list(groups["share_outside_or_unmeasured"]) == [1 / 8, (2 / 4 + 2 / 4) / 2]
    assert list(groups["mean_distance"]) == [(0 + 0.1 / 4) / 2, (1 + 1) / 4]  # p2 has none.
    assert list(groups["n_unmeasured"]) == [0, 2]
    assert list(groups["n_speakers_incomplete"]) == [0, 1]
    assert found.differences["difference"][0] == 1 / 8

    features = found.features.set_index(["group", "feature"]).loc["ALS"]
    assert list(features["share_outside"]) == [0.5, 0.5, 0, 0]
    assert list(features["n_speakers_unmeasured"]) == [0, 0, 1, 1]
    assert list(found.deviations.query("speaker == 'p1'")["place"]) == [3, -3, 0, 0]
    patients = found.participants.iloc[1]
    assert list(patients[["n_speakers", "n_female", "n_male", "n_takes"]]) == [2, 1, 0, 4]
    assert list(patients[["age_mean", "n_speakers_left_out"]]) == [65, 1]
    assert "has no dx: x1." in " ".join(found.notes)


def test_a_comparison_with_the_norms_own_speakers_says_so(tmp_path):
    cohort(100, features=1).to_csv(tmp_path / "own.csv", index=False)
    write_norms(build_norms(tmp_path / "own.csv", by=[]), tmp_path / "norms")
    for table, is_own in ((tmp_path / "own.csv", True), (cohort(20, features=1, seed=1), False)):
        notes = score(table, tmp_path / "norms", by=[], compare="group").comparison.notes
        assert ("made from this table" in " ".join(notes)) == is_own


def test_the_harmless_direction_is_not_counted_and_chance_is_given(monkeypatch):
    def speakers(values, name):
        return pd.DataFrame({"x": values, "speaker": [f"{name}{n}" for n in range(len(values))]})

    norms = build_norms(speakers(np.arange(1.0, 200), "r"))
    groups = score(speakers([1, 100, 100, 300], "p").assign(g="a"), norms, compare="g").comparison
    assert list(groups.groups.loc[0, ["share_outside", "expected_share"]]) == [0.5, 0.05]
    assert groups.differences.empty

    monkeypatch.setitem(CATALOGUE, "x", Feature("x", "%", "Less is harmless.", concern="high"))
    low = speakers([0.1, 9], "p").assign(g="a")
    limits = pd.DataFrame({"feature": ["x"], "lower": 1, "upper": 5})
    found = score(low, limits, compare="g").comparison.groups.iloc[0]
    assert list(found[["share_outside", "n_harmless", "mean_distance"]]) == [0.5, 1, 0.5]


def test_groups_that_share_speakers_are_not_tested(study):
    both = pd.concat([study.assign(when="before"), study.assign(when="after", a=50)])
    found = score(both.drop(columns="path"), LIMITS, compare="when").comparison.differences
    assert found["difference"].notna().all()
    assert found.filter(regex="_ci_|_p$").isna().all(axis=None)


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.lists(st.booleans(), min_size=1, max_size=60))
def test_one_value_for_each_speaker_gives_the_exact_interval(outside):
    found = estimates.mean_share(np.array(outside, float), len(outside))
    assert found[1:] == pytest.approx(stats.binomtest(sum(outside), len(outside)).proportion_ci())


@pytest.mark.parametrize(("n", "unevenness"), [(8, 1), (40, 1), (40, 0.05)])
def test_intervals_cover_the_true_share_when_a_speakers_values_go_together(n, unevenness):
    rng = np.random.default_rng(0)
    shares = rng.binomial(30, rng.beta(0.3 / unevenness, 2.7 / unevenness, (1000, n))) / 30
    _, low, high = np.transpose([estimates.mean_share(each, 30 * n) for each in shares])
    assert np.mean((low <= 0.1) & (high >= 0.1)) >= 0.94
    # Taking each speaker for one value would be safe, but would waste most of the data.
    assert np.mean(high - low) < 0.9 * np.ptp(estimates.mean_share(np.full(n, 0.1), n))


def test_differences_and_corrections_match_worked_values():
    first, second = estimates.Estimate(0.5, 0.2, 0.55), estimates.Estimate(0.2, 0.08, 0.6)
    assert estimates.difference(first, second) == pytest.approx([0.3, 0.3 - 0.5, 0.3 + 0.13])
    corrected = estimates.holm(pd.Series([0.04, np.nan, 0.01, 0.03]))
    assert list(corrected) == pytest.approx([0.06, np.nan, 0.03, 0.06], nan_ok=True)


@pytest.mark.parametrize(
    ("cells", "message"), [(range(13), "13 different values"), ([""] * 13, "is empty")]
)
def test_a_column_that_makes_no_groups_is_refused(cells, message):
    table = pd.DataFrame({"speaker": range(13), "a": 1, "g": cells})
    with pytest.raises(SpeechnormsError, match=message):
        score(table, LIMITS, compare="g")


def test_names_stay_text_in_figures_and_file_names(study, tmp_path):
    name = "_$\\x$ <b>&组"
    study = study.replace("ALS", name).assign(simulated=True, path="")
    study = pd.concat([study.assign(task="../a"), study.assign(task="::a")])
    limits = pd.concat([LIMITS[:2].assign(task="../a"), LIMITS.assign(task="::a")])
    paths = write_scores(score(study, limits, compare="dx"), tmp_path / "out")
    assert {path.parent for path in paths} == {tmp_path / "out"}
    figures = [path for path in paths if path.suffix == ".svg"]
    assert len(figures) == 5  # Two measures make no radar plot.
    for path in figures:
        text = "".join(ElementTree.parse(path).getroot().itertext())
        assert name in text
        assert "Simulated data" in text
    assert "<b>&" not in (tmp_path / "out/groups.html").read_text(encoding="utf-8")
    assert all(pd.read_csv(path)["simulated"].all() for path in paths if path.suffix == ".csv")


def test_the_command_writes_pdf_and_replaces_only_its_own_files(study, tmp_path, monkeypatch):
    def run(more):
        return CliRunner().invoke(main, f"score t.csv --norms l.csv -o s.csv {more}".split())

    monkeypatch.chdir(tmp_path)
    study.to_csv("t.csv", index=False)
    LIMITS.to_csv("l.csv", index=False)
    (own := tmp_path / "s.groups.csv").write_text("mine")
    assert "not from an earlier run" in run("--compare dx").output
    own = own.rename("s.groups-mine.csv")
    assert "ALS (n = 2): 25.0% of judged values outside" in run("--compare dx --figures pdf").output
    assert (tmp_path / "s.groups-radar.pdf").read_bytes().startswith(b"%PDF")
    assert json.loads((tmp_path / "s.provenance.json").read_text())["settings"]["compare"] == "dx"

    assert run("").exit_code == 0
    assert [path.name for path in tmp_path.glob("s.groups*")] == [own.name]
    assert "Give both" in run("--figures pdf").output
