"""Scoring against a table of limits."""

import shutil
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st

from speechnorms.analysis.errors import SpeechnormsError
from speechnorms.analysis.norms import build_norms, check_adoption, score, write_norms
from speechnorms.collector.cli import main
from tests.signals import vowel, write_audio

PAPER = """Table 2: limits of a held vowel
Feature;Sex;Age;Lower;Upper;Unit;Page
F0 Mean (Hz);Women;18–49;170;260;Hz;4
F0 Mean (Hz);Women;≥ 50;150;240;Hz;4
F0 Mean (Hz);Men;<50;90;150;Hz;4
jitter_local_pct;;;;< 1,04 %;;5
hnr_db;all;;12,5;;;5
Shimmer;;;;3,81;%;5
"""


def takes(**columns):
    table = pd.DataFrame(columns)
    return table.assign(speaker=[f"p{n}" for n in table.index])


@pytest.fixture
def limits(tmp_path):
    def write(text):
        (path := tmp_path / "limits.csv").write_text(text, encoding="utf-8")
        return path

    return write


def test_a_typed_table_judges_each_speaker_by_their_own_row(limits):
    new = takes(
        sex=["f", "f", "m", "m", ""],
        age=[49.9, 50, 30, 70, 30],
        f0_mean_hz=[160, 160, 180, 200, 200],
        jitter_local_pct=[1.04, 1.05, 0.1, np.nan, 0.5],
        f0_sd_hz=1,
    )
    scores = score(new, limits(PAPER))
    pitch, jitter = (rows for _, rows in scores.features.groupby("feature"))
    assert list(pitch["position"]) == ["below", "within", "above", "", ""]
    assert list(pitch["ds_ri"][:3]) == pytest.approx([-10 / 45, 0, 1])
    assert pitch["note"].iloc[3] == "no limits: the table has no row for sex male, age 70"
    assert list(jitter["position"]) == ["within", "above", "within", "", "within"]
    assert list(scores.takes["n_unmeasured"]) == [0, 0, 0, 1, 0]

    unsupported = ["percentile", "ds_mstd", "ds_q123", "ds_mahalanobis", "median", "n_speakers"]
    assert scores.features[unsupported].isna().all(axis=None)
    assert np.isnan(jitter["ds_ri"].iloc[1])  # One limit without a median has no width.
    assert scores.takes.filter(regex="expected|usual|share").isna().all(axis=None)
    notes = " ".join(scores.notes)
    for said in (
        "'Shimmer' (row 8; perhaps shimmer_",
        "the prompt, how the values were measured, the recording conditions",
        "taken to be in ours: hnr_db (dB).",
        "not used: Page.",
        "no limits there: f0_sd_hz.",
        "the table lacks: hnr_db.",
        "for one feature or more: 2.",
    ):
        assert said in notes


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.sets(st.integers(19, 90), min_size=2, max_size=5), st.sampled_from(["f", "m", "other"]))
def test_a_speaker_gets_the_one_row_of_their_sex_and_age_or_none(edges, sex):
    edges = sorted(edges)
    bands = [(first, stop - 1) for first, stop in pairwise(edges)]
    rows = [("x", "women", f"{first}–{last}", first, last) for first, last in bands]
    table = pd.DataFrame(rows, columns=["feature", "sex", "age", "lower", "upper"])
    ages = np.arange(18, 92)
    found = score(takes(sex=sex, age=ages, x=ages), table).features["position"]
    is_covered = (ages >= edges[0]) & (ages < edges[-1]) & (sex == "f")
    assert list(found) == list(np.where(is_covered, "within", ""))


def test_a_narrower_row_comes_before_the_row_for_everyone_and_children_need_their_own(limits):
    path = limits("feature,sex,lower,upper\nx,,0,10\nx,female,5,10\n")
    new = takes(sex=["f", "m", "", "f"], age=[30, 30, 30, 9], x=1)
    found = score(new, path).features
    assert list(found["position"]) == ["below", "within", "within", ""]
    assert found["note"].iloc[2] == "pooled over sex: not given"
    assert list(score(new[:1], path, by="").features["position"]) == ["within"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("feature,lower,upper\nx,3,2", "row 2: lower is 3, which is above upper"),
        ("feature,upper,unit\njitter_local_absolute_s,83,µs", "row 2: .* in µs, but its unit is s"),
        ("feature,upper\nf0_mean_hz,40 st", "row 2: f0_mean_hz is in st, but its unit is Hz"),
        ("feature,lower,upper\nx,#DIV/0!,2", "row 2: lower is #DIV/0!, which is a spreadsheet's"),
        ("feature,upper\nx,1\nX,2", "rows 2 and 3: both give limits of x"),
        ("feature,age,upper\nx,20-30,1\nx,30-40,2", "rows 2 and 3: .* 20-29 comes before"),
        ("feature,sex,age,upper\nx,f,,1\nx,,50+,2", "rows 2 and 3"),
        ("feature,sex,upper\nx,femal,1", "row 2: sex is 'femal'"),
        ("feature,age,upper\nx,elderly,1", "row 2: age is 'elderly'"),
        ("feature,partition,upper\nx,women,1", "row 2: partition is 'women'"),
        ("feature,lower,upper\nx,<1,", "row 2: lower is '<1'"),
        ("feature,lower,median,upper\nx,1,5,2", "row 2: the median"),
        ("task,feature,upper\nah,x,1\n,x,2", "row 3: task is empty"),
        ("feature,mean,sd\nx,1,2", "no column 'upper'"),
        ("feature,upper\nJitter,1", "No row of limits.csv matches .* perhaps jitter_"),
    ],
)
def test_a_doubtful_table_is_refused(limits, text, message):
    with pytest.raises(SpeechnormsError, match=message):
        score(takes(x=[1]), limits(text))


def test_one_table_is_not_used_for_several_tasks_or_with_local_controls(limits):
    path = limits("feature,upper\nx,1")
    with pytest.raises(SpeechnormsError, match="add a column `task`"):
        score(takes(x=[1, 2], task=["ah", "ee"]), path)
    with pytest.raises(SpeechnormsError, match="needs the reference's mean and SD"):
        score(takes(x=[1]), path, local_controls=takes(x=[1]).assign(speaker="c"))


@pytest.mark.parametrize("n_men", [0, 3, 15, 130])
def test_a_lone_norms_csv_judges_as_its_folder_does(tmp_path, n_men):
    rng = np.random.default_rng(0)
    sexes = np.array(["f"] * 130 + ["m"] * n_men)
    x, y = rng.normal(size=(2, len(sexes)))
    write_norms(build_norms(takes(sex=sexes, x=x + 5 * (sexes == "f"), y=y)), tmp_path / "norms")
    new = takes(sex=["f", "m", ""] * 4, x=np.arange(12) - 3, y=np.arange(12) - 6)
    folder = score(new, tmp_path / "norms" / "norms.csv").features
    lone = score(new, shutil.copy(tmp_path / "norms" / "norms.csv", tmp_path)).features
    assert list(lone["position"]) == list(folder["position"])
    assert folder["percentile"].notna().any()
    assert lone["percentile"].isna().all()

    (own := tmp_path / "norms" / "limits.csv").write_text("feature,upper\nx,-100")
    assert set(score(new, own).features["position"]) == {"above"}


def test_a_site_can_check_published_limits(limits):
    found = check_adoption(takes(x=range(20)), limits("feature,upper\nx,14"))
    assert list(found["decision"]) == ["reject"]


def test_the_command_scores_a_recording_by_a_workbook(tmp_path):
    pd.DataFrame({"feature": ["f0_mean_hz"], "upper": 150, "kind": "vowel"}).to_excel(
        book := tmp_path / "limits.xlsx", index=False
    )
    write_audio(tmp_path / "a.wav", vowel(2.5, f0_hz=200))
    line = f"score {tmp_path}/a.wav --task vowel_a --norms {book} -o {tmp_path}/out"
    result = CliRunner().invoke(main, line.split())
    assert "Values outside their limits: 1 of 1." in result.output
    assert "could not be compared" in (tmp_path / "out/report.html").read_text()
