import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from scipy import spatial

from speechnorms.analysis.errors import SpeechnormsError
from speechnorms.analysis.features import measure_corpus
from speechnorms.analysis.norms import (
    Options,
    build_norms,
    check_adoption,
    score,
    write_norms,
    write_scores,
)
from speechnorms.analysis.norms.scoring import feature_rows
from speechnorms.analysis.norms.scoring.adoption import decide
from speechnorms.collector.cli import main
from tests.signals import phrases, vowel, write_audio


@pytest.fixture
def folder_of(tmp_path):
    def write(table, **options):
        write_norms(build_norms(table, **options), tmp_path / "norms")
        return tmp_path / "norms"

    return write


@pytest.fixture
def ranks():
    """199 women with values 501 to 699, and 199 men with 1 to 199: limits at 5 and 195."""
    values = np.r_[501:700, 1:200].astype(float)
    sexes = ["f"] * 199 + ["m"] * 199
    return pd.DataFrame({"speaker": range(398), "task": "ah", "sex": sexes, "f": values})


def new(**columns):
    table = pd.DataFrame(columns)
    return table.assign(speaker=[f"p{n}" for n in table.index])


def correlated(n, seed, k=12):
    rng = np.random.default_rng(seed)
    values = 0.9 * rng.normal(size=(n, 3)).repeat(k // 3, axis=1) + 0.44 * rng.normal(size=(n, k))
    return pd.DataFrame(values).add_prefix("m").assign(speaker=[f"{seed}-{i}" for i in range(n)])


def test_scores_match_values_worked_out_by_hand(ranks, folder_of):
    takes = new(f=[100, 5, 4, 214, 600], gender=["Male"] * 4 + ["F"])
    found = score(takes, folder_of(ranks)).features
    assert list(found["partition"]) == ["sex=male"] * 4 + ["sex=female"]
    assert list(found["position"]) == ["within", "within", "below", "above", "within"]
    # The norms store no quantile of the fourth-lowest speaker, so theirs is estimated.
    estimated = pytest.approx(2, abs=0.3)
    assert list(found["percentile"].round(9)) == [50, 2.5, estimated, 99.5, 50]
    sds = np.array([0, 95, 96, 114, 0]) / np.std(range(199), ddof=1)
    assert list(found["ds_mstd_no_cap"]) == pytest.approx(sds)
    assert list(found["ds_mstd"]) == pytest.approx([0, *(1 - 1 / sds[1:4]), 0])
    assert list(found["ds_q123"]) == pytest.approx([0, -0.9, -0.92, 1.28, 0])  # quartiles 50, 150
    assert list(found["ds_ri"]) == pytest.approx([0, 0, -2 / 190, 38 / 190, 0])


def test_the_mahalanobis_score_is_the_distance_from_the_median(folder_of):
    reference, takes = correlated(3000, 0), correlated(20, 1)
    takes.loc[0, "m3"] = np.nan  # One of twelve is few enough for an overall figure.
    found = score(takes, folder_of(reference)).takes["ds_mahalanobis"]
    for row, distance in found.items():
        values = takes.drop(columns="speaker").loc[row].dropna()
        known = reference[values.index]
        expected = spatial.distance.mahalanobis(values, known.median(), np.linalg.inv(known.cov()))
        assert distance == pytest.approx(expected, rel=0.02)


def test_the_count_expected_by_chance_is_what_healthy_speakers_have(folder_of):
    found = score(correlated(4000, 1), folder_of(correlated(3000, 0))).takes
    assert set(found["expected_outside"]) == {0.6}
    assert found["n_outside"].mean() == pytest.approx(0.6, abs=0.07)
    assert 0.94 <= (found["n_outside"] <= found["usual_most_outside"]).mean() <= 0.99
    told = found["share_with_as_many"][found["n_outside"] == 3].iloc[0]
    assert told == pytest.approx((found["n_outside"] >= 3).mean(), abs=0.02)  # 0.02 if independent
    assert told > 0.06


def test_chance_allows_for_rates_that_are_mostly_zero():
    def rates(n, seed):
        rng = np.random.default_rng(seed)
        counts = rng.poisson(np.geomspace(0.003, 2, 20), (n, 20))
        table = pd.DataFrame(100 * counts / rng.integers(50, 200, (n, 1)))
        return new(**table.add_prefix("word_category_c").add_suffix("_pct"))

    scores = score(rates(800, 1), build_norms(rates(200, 0)))
    found = scores.takes  # Without ties, 1 of the 20 would be outside.
    assert found["expected_outside"].mean() == pytest.approx(found["n_outside"].mean(), abs=0.1)
    assert 0.93 <= (found["n_outside"] <= found["usual_most_outside"]).mean() <= 0.995
    # One word in fifty is exactly 2%, which is no count of two.
    unused = build_norms(rates(60, 0).assign(word_category_c0_pct=0.0))
    whole = score(rates(1, 1).assign(word_category_c0_pct=2.0), unused)
    assert whole.features.set_index("feature")["unjudged"]["word_category_c0_pct"] == "negligible"


def test_an_unknown_sex_is_pooled_but_a_man_is_not_judged_by_women(ranks, folder_of):
    folder = folder_of(ranks[:219])
    found = score(new(f=[10, 10, np.nan], sex=["", "m", "f"]), folder).features
    assert list(found["position"]) == ["within", "", ""]
    assert list(found["note"]) == [
        "pooled over sex: not given",
        "no limits for sex=male: too few speakers for limits (20 of the 39 needed)",
        "no value",
    ]
    assert score(new(f=[10], sex=["m"]), folder, by=[]).features["position"].item() == "within"


def test_age_picks_a_band_and_adults_norms_judge_no_child(ranks, folder_of):
    folder = folder_of(ranks.drop(columns="sex").assign(age=[30] * 199 + [70] * 199))
    scores = score(new(f=[600] * 4, age=["40-49", "50-59", "Over 90", "9"]), folder)
    assert list(scores.features["position"]) == ["within", "above", "above", ""]
    assert ["aged between 30 and 70" in n for n in scores.takes["note"]] == [0, 0, 1, 1]


def test_a_reference_with_hardly_any_men_judges_none(ranks, folder_of):
    scores = score(
        new(f=[100], sex=["m"], g=[1]), folder_of(ranks[:205].assign(h=1.5 * ranks["f"]))
    )
    assert (
        scores.features["note"].item()
        == "no limits for sex=male: the reference has 6 such speakers"
    )
    assert "Features of the norms that the table lacks: h." in scores.notes


@pytest.mark.parametrize("theirs", [[30, 70], ["18-49", "50-79"]])
@pytest.mark.parametrize("ours", [["25", "70", "11"], ["20-29", "70s", "10-12"]])
def test_years_and_bands_meet(ranks, folder_of, theirs, ours):
    folder = folder_of(ranks.drop(columns="sex").assign(age=np.repeat(theirs, 199)))
    found = score(new(f=[600] * 3, age=ours), folder).features
    assert list(found["position"]) == ["within", "above", ""]


@pytest.mark.parametrize(
    ("bands", "ages", "expected"),
    [
        (["<30", "30+"], ["25", "<30", "20-29", "30", "Over 90"], ["<30"] * 3 + ["30+"] * 2),
        (["30-90", "Over 90"], ["90", "95", "over 90", "91+"], ["30-90"] + ["Over 90"] * 3),
        (["Under 90", "90+"], ["89", "90", "Over 90"], ["Under 90", "90+", "90+"]),
        ([20, 70], ["<30", "Over 49", "90+", "40+"], ["0-49", "50+", "50+", None]),
    ],
)
def test_each_age_finds_its_band_whatever_the_others_are(ranks, bands, ages, expected):
    norms = build_norms(ranks.drop(columns="sex").assign(age=np.repeat(bands, 199)))
    found = score(new(f=[600] * len(ages), age=ages), norms).features
    assert list(found["partition"]) == [f"age={band}" if band else "all" for band in expected]


def test_a_value_in_another_unit_than_the_norms_is_refused(ranks):
    norms = build_norms(ranks.assign(f=[f"{value} ms" for value in ranks["f"]]))
    assert score(new(f=["100ms"]), norms, sex="m").features["percentile"].item() == 50
    with pytest.raises(SpeechnormsError, match="but its unit is ms"):
        score(new(f=["0.1 s"]), norms)


def test_one_sided_and_zero_width_limits(ranks, folder_of):
    table = ranks.assign(g=0.0, sex="m", f=np.tile(np.arange(1.0, 200), 2))
    folder = folder_of(table, features=["f", "g"], options=Options(upper_only=("F",)))
    found = score(new(f=[-50, 199], g=[0, 2]), folder).features
    assert list(found["position"]) == ["within", "within", "above", "above"]
    assert (found["percentile"].iloc[1], found["ds_ri"].iloc[1]) == (50, 0)
    assert np.isnan(found["ds_ri"].iloc[3])
    assert "spread of zero" in found["note"].iloc[3]


@pytest.mark.parametrize(
    ("change", "difference"),
    [
        ({"task": "ee"}, "The norms are for ah, and these takes are of ee"),
        ({"stimulus": "b2"}, "stimulus 'a1', and this take has 'b2'"),
        ({"text": "Say ee"}, "text 'say ah.', and this take has 'say ee'"),
        ({"language": "de"}, "language 'en-gb', and this take has 'de'"),
    ],
)
def test_norms_for_something_else_are_refused(ranks, folder_of, change, difference):
    asked = {"task": "ah", "stimulus": "a1", "text": "Say ah.", "language": "en-GB"}
    folder = folder_of(ranks.assign(**asked))
    alike = new(f=[1]).assign(task="AH", text="say ah", language="en")
    assert len(score(alike, folder).features) == 1
    with pytest.raises(SpeechnormsError, match=difference):
        score(alike.assign(**change), folder)


def test_local_controls_take_a_site_s_shift_out_and_must_be_other_people(ranks, folder_of):
    folder = folder_of(ranks)
    controls = ranks[199:].assign(f=lambda table: 1000 + 2 * table["f"])
    takes = new(f=[1200, 1400, 1200], sex=["m", "m", "f"])
    found = score(takes, folder, local_controls=controls).features
    assert list(found["normalised"][:2]) == pytest.approx([100, 200])
    assert list(found["position"]) == ["within", "above", ""]
    with pytest.raises(SpeechnormsError, match="both scored and a local control"):
        score(controls[:5], folder, local_controls=controls)


@pytest.mark.parametrize(
    ("batches", "expected"),
    [
        ([(20, 2)], (20, 2, "accept", 0)),
        ([(20, 2), (20, 9)], (20, 2, "accept", 0)),
        ([(12, 1)], (12, 1, "measure more", 8)),
        ([(20, 4)], (20, 4, "measure more", 20)),
        ([(20, 3), (20, 2)], (40, 5, "accept", 0)),
        ([(20, 3), (20, 3)], (40, 6, "reject", 0)),
        ([(20, 5), (20, 0)], (20, 5, "reject", 0)),
    ],
)
def test_ep28_s_rule_for_adopting_norms(batches, expected):
    assert decide([n < outside for size, outside in batches for n in range(size)]) == expected


def test_adoption_counts_healthy_speakers_once_in_each_partition(ranks, folder_of):
    local = new(f=[100] * 20 + [900] * 20, sex=["m"] * 20 + ["f"] * 20, group="control")
    extras = [local.assign(f=-1), local.assign(speaker="ill", group="patient", f=-1)]
    found = check_adoption(pd.concat([extras[1], local, extras[0]]), folder_of(ranks))
    assert found[["partition", "n_outside", "decision"]].to_numpy().tolist() == [
        ["sex=male", 0, "accept"],
        ["sex=female", 20, "reject"],
    ]


def test_scores_are_written_in_blocks_that_make_up_the_whole_table(tmp_path, monkeypatch):
    monkeypatch.setattr(feature_rows, "_ROWS_AT_ONCE", 7)
    first, second = correlated(60, 0, k=6).assign(task="a"), correlated(60, 1, k=3).assign(task="b")
    table = pd.concat([first, second]).sort_index(kind="stable").reset_index(drop=True)
    table.loc[[2, 4], first.filter(regex=r"\d").columns[0]] = np.nan
    scores = score(table[:11], build_norms(table, controls="all"))
    written = pd.read_csv(write_scores(scores, tmp_path)[0])

    values = table[:11].filter(regex=r"\d").stack(future_stack=True)  # This keeps NaN.
    values = values[[table["task"][row] == "a" or name in second for row, name in values.index]]
    for found in (written, scores.features):
        assert list(found["speaker"]) == [table["speaker"][row] for row, _ in values.index]
        np.testing.assert_allclose(found["value"], values)
    assert "Note on 2 values: “no value”" in scores.remarks


def test_a_table_a_corpus_and_a_recording_score_alike(tmp_path):
    def run(*arguments):
        result = CliRunner().invoke(main, list(map(str, arguments)))
        assert isinstance(result.exception, SystemExit | None), result.exception
        return result.output

    for number in range(40):
        write_audio(tmp_path / f"{number}.wav", vowel(1.6, f0_hz=100 + number))
    write_audio(tmp_path / "high.flac", vowel(2.5, f0_hz=250, jitter_pct=0.5, shimmer_pct=3))
    write_audio(tmp_path / "talk.flac", phrases([0.4] * 6, phrase_s=0.25))
    head = "path,speaker,task,kind\n"
    (tmp_path / "all.csv").write_text(head + "".join(f"{n}.wav,{n},ah,vowel\n" for n in range(40)))
    (tmp_path / "one.csv").write_text(head + "high.flac,<b>p,ah,vowel\n")
    measure_corpus(tmp_path / "all.csv", tmp_path / "f.csv", groups=["voice"], jobs=1)
    measure_corpus(tmp_path / "one.csv", tmp_path / "new.csv", groups=["voice"])
    measure_corpus(tmp_path / "one.csv", tmp_path / "clac.csv", groups=["voice"], segmenter="clac")
    run("norms", tmp_path / "f.csv", "-o", tmp_path / "norms")
    against = ["--norms", tmp_path / "norms", "-o"]

    found = []
    for given in ("new.csv", "one.csv", "high.flac"):
        assert "Takes: 1." in run("score", tmp_path / given, *against, tmp_path / "out")
        found.append(pd.read_csv(tmp_path / "out/scores.csv").drop(columns="speaker"))
        pd.testing.assert_frame_equal(found[-1], found[0])
    f0 = found[0].set_index("feature").loc["f0_mean_hz"]
    assert (f0["value"], f0["position"]) == (pytest.approx(250, rel=0.01), "above")

    run("score", tmp_path / "new.csv", *against, tmp_path / "p.csv")
    page = (tmp_path / "p.html").read_text(encoding="utf-8")
    assert "Speaker &lt;b&gt;p" in page
    for given, out, message in [
        ("clac.csv", "x", "clac. Measure the takes again, and choose the segmenter silero"),
        ("talk.flac", "x", "does not sound like one"),
        ("new.csv", "new.csv", "is the input"),
        ("new.csv", "f.csv", "not from an earlier run of score"),
    ]:
        assert message in run("score", tmp_path / given, *against, tmp_path / out)
