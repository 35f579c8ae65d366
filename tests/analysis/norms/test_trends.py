import json

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st
from scipy import special

from speechnorms.analysis.cli import norms as norms_cli
from speechnorms.analysis.cli import score as score_cli
from speechnorms.analysis.errors import SpeechnormsError
from speechnorms.analysis.norms import Options, build_norms, check_adoption, score
from speechnorms.analysis.norms.outputs import sheets
from speechnorms.analysis.norms.reference import Reference
from speechnorms.analysis.norms.scoring.report import scores_report
from speechnorms.analysis.norms.trend import SCALES, Term, Trend


def pitch(table, z):
    late = np.maximum(table["age"] - 50, 0)
    return np.where(table["sex"] == "female", 210 - 1.5 * late + 20 * z, 115 + late + 12 * z)


def people(n, seed):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({"speaker": [f"{seed}-{k}" for k in range(n)]})
    table = table.assign(sex=rng.choice(["female", "male"], n), age=rng.integers(20, 80, n))
    life, years = (table["age"] - 20) / 60, rng.integers(8, 21, n)
    return table.assign(
        education_years=years,
        pitch=pitch(table, rng.normal(size=n)),
        skewed=np.exp(life + (0.3 + 0.3 * life) * rng.normal(size=n)),
        words=rng.poisson(10 + years - 6 * life),
        flat=rng.normal(size=n),
        filler_count=rng.poisson(0.2 + life),
    )


def patients(**columns):
    table = pd.DataFrame(columns)
    return table.assign(speaker=table.index)


@pytest.fixture(scope="module")
def norms():
    return build_norms(people(3000, 0), adjust="education_years")


def test_each_tail_holds_its_share_in_every_sex_and_decade(norms):
    grid = patients(sex=["female", "male"] * 60, age=np.repeat(range(20, 80), 2), pitch=1, skewed=1)
    found, life = score(grid, norms).features, (grid["age"] - 20) / 60
    true_z = {
        "pitch": lambda limit: (limit - pitch(grid, 0)) / (pitch(grid, 1) - pitch(grid, 0)),
        "skewed": lambda limit: (np.log(limit) - life) / (0.3 + 0.3 * life),
    }
    for feature, z_of in true_z.items():
        for side, sign in (("lower", 1), ("upper", -1)):
            limits = found[side][found["feature"] == feature].to_numpy()
            shares = pd.Series(special.ndtr(sign * z_of(limits)))
            by_decade = shares.groupby([grid["sex"], grid["age"] // 10]).mean()
            assert by_decade.between(0.01, 0.045).sum() == 12


def test_percentiles_and_deviations_agree_with_the_limits(norms):
    found = score(people(1000, 1)[["speaker", "sex", "age", "pitch", "skewed"]], norms).features
    assert ((found["percentile"] < 2.5) == (found["position"] == "below")).all()
    assert ((found["ds_ri"] > 0) == (found["position"] == "above")).all()


def test_a_speaker_s_limits_are_the_centiles_of_their_age(norms):
    takes = patients(sex=["female", "male"], age=[67, 25], pitch=[184.5, 115])
    found = score(takes, norms).features
    assert list(found["compared_with"]) == ["women aged 67", "men aged 25"]
    assert list(found["partition"]) == ["sex=female;age=67", "sex=male;age=25"]
    np.testing.assert_allclose(found["lower"], pitch(takes, -1.96), atol=5)
    np.testing.assert_allclose(found["percentile"], 50, atol=7)
    np.testing.assert_allclose(found["ds_mahalanobis"], 0, atol=0.2)
    curves = sheets(norms)["centiles"].set_index(["feature", "partition", "age"])
    woman = curves.loc["pitch", "sex=female", 67]
    assert list(woman[["p2_5", "p50", "p97_5"]]) == list(
        found.iloc[0][["lower", "median", "upper"]]
    )
    assert "women aged 67 (by a trend over 1" in scores_report(score(takes, norms))
    assert list(score(takes, norms, by="sex").features["compared_with"]) == ["women", "men"]


def test_counts_follow_education_and_get_whole_limits(norms):
    takes = patients(sex="male", age=50, education_years=[8, 20], words=12)
    found = score(takes, norms).features
    assert list(found["position"]) == ["within", "below"]
    np.testing.assert_allclose(found["median"], [15, 27], atol=1)
    assert (found[["lower", "upper"]] % 1 == 0).all(axis=None)
    assert found["compared_with"].iloc[0] == "speakers aged 50 with education_years 8"


def test_what_follows_nothing_or_is_too_tied_keeps_its_partition(norms):
    found = score(patients(sex=["male"], age=70, flat=0, filler_count=1), norms).features
    assert list(found["partition"]) == ["all", "age=50+"]
    assert not found["note"].str.contains("adjusted").any()


def test_nothing_is_extrapolated(norms):
    takes = patients(age=["60-69", "60", "60"], education_years=[12, 25, None], words=15)
    found = score(takes, norms).features
    assert list(found["partition"]) == ["age=50+"] * 3
    assert list(found["note"].str.removeprefix("not adjusted for age or education_years: ")) == [
        "age is not given as a number",
        "education_years is outside the reference's usable range, 8 to 20",
        "education_years is not given as a number",
    ]


def test_the_very_old_get_the_oldest_limits_or_none(norms):
    found = score(patients(age=[79, 84, 85], education_years=12, words=15), norms).features
    assert found["lower"].iloc[1] == found["lower"].iloc[0]
    assert found["compared_with"].iloc[1].startswith("speakers aged 79")
    assert "too few of the speaker's own age" in found["note"].iloc[1]
    assert list(found["unjudged"]) == ["", "", "no_limits"]


def test_a_trend_does_not_bridge_ages_that_nobody_has():
    norms = build_norms(people(600, 2).query("age < 30 or age >= 60"), features="skewed")
    found = score(patients(age=[25, 45], skewed=1), norms).features
    assert list(found["unjudged"]) == ["", "no_limits"]
    assert found["note"].iloc[1].endswith("ages 20 to 29 and 60 to 79")
    assert 45 not in set(sheets(norms)["centiles"]["age"])


def test_a_trend_does_not_judge_a_sex_that_the_reference_lacks():
    norms = build_norms(people(600, 2).assign(sex="female"), features="skewed")
    found = score(patients(sex=["female", "male"], age=40, skewed=1.5), norms).features
    assert list(found["unjudged"]) == ["", "no_limits"]


def test_age_adds_no_correlation_and_no_shared_findings():
    table, rng = people(1000, 3)[["speaker", "age"]], np.random.default_rng(3)
    table = table.assign(**{f"m{k}": table["age"] / 5 + rng.normal(size=1000) for k in range(8)})
    [task] = Reference.of(build_norms(table)).tasks
    assert np.abs(task.pearson - np.eye(8)).max() < 0.1
    # Three or more of eight independent values lie outside in 0.6% of speakers.
    assert sum(n for _, n_outside, n in task.outside_counts if n_outside >= 3) < 15


def test_local_controls_of_another_age_remove_only_the_site(norms):
    young = people(600, 4).query("age < 35")[["speaker", "sex", "age", "pitch"]]
    takes = patients(sex=["female"], age=75)
    takes["pitch"] = pitch(takes, 0) + 30
    found = score(takes, norms, local_controls=young.assign(pitch=young["pitch"] + 30)).features
    assert found["normalised"].iloc[0] == pytest.approx(takes["pitch"][0] - 30, abs=6)


def test_adoption_checks_a_trend_once_for_its_group(norms):
    site = patients(sex="female", age=range(60, 80))
    z = special.ndtri(np.linspace(0.1, 0.9, 20))
    for shift, decision in ((0, "accept"), (2, "reject")):
        found = check_adoption(site.assign(pitch=pitch(site, z + shift)), norms)
        assert found[["partition", "decision"]].to_numpy().tolist() == [
            ["sex=female;age=any", decision]
        ]


def test_the_commands_adjust_and_store_plain_json(tmp_path):
    table, take, folder = (str(tmp_path / name) for name in ("all.csv", "one.csv", "norms"))
    people(400, 5).drop(columns=["filler_count", "flat"]).to_csv(table, index=False)
    patients(words=[15], age=40).to_csv(take, index=False)
    made = CliRunner().invoke(
        norms_cli.command, [table, "-o", folder, "--adjust", "Education_Years"]
    )
    assert "adjusts for education_years: 1 of 3" in made.output
    assert json.loads((tmp_path / "norms/reference.json").read_text())["adjust"] == [
        "education_years"
    ]
    out = str(tmp_path / "out.csv")
    arguments = [take, "--norms", folder, "-o", out, "--covariate", "education_years=12"]
    assert CliRunner().invoke(score_cli.command, arguments).exit_code == 0
    assert list(pd.read_csv(out)["partition"]) == ["age=40;education_years=12"]
    for covariates, error in (
        ({"height": 2}, "adjusted for edu"),
        ({"education_years": "x"}, "number"),
    ):
        with pytest.raises(SpeechnormsError, match=error):
            score(take, folder, covariates=covariates)


@pytest.mark.parametrize(
    ("arguments", "error"),
    [
        ({"adjust": "sex", "by": []}, "takes numbers"),
        ({"adjust": "education_years", "by": "education_years"}, "in both"),
        ({"adjust": "schooling"}, "schooling"),
    ],
)
def test_a_column_that_cannot_be_adjusted_for_is_refused(arguments, error):
    with pytest.raises(SpeechnormsError, match=error):
        build_norms(people(50, 6), **arguments)


@given(st.sampled_from(SCALES), st.floats(20, 80), st.lists(st.floats(-2, 2), min_size=2))
def test_adjusting_keeps_the_order_of_values_and_can_be_undone(scale, age, values):
    term = Term(covariate="age", typical=50, knots=[20, 80], level=[-1, 1], spread=[-0.1, 0.1])
    trend, own = Trend(scale=scale, level=0.3, terms=[term]), {"age": np.array([age])}
    values = np.sort(np.round(values, 3))
    adjusted = trend.adjusted(values, own)
    assert (np.diff(adjusted) >= 0).all()
    np.testing.assert_allclose(trend.restored(adjusted, own), values, atol=1e-9)


@pytest.mark.parametrize(
    ("method", "least"), [("robust", 20), ("parametric", 20), ("boxcox", 39), ("percentile", 39)]
)
def test_robust_and_parametric_limits_start_from_20_speakers(method, least):
    table = patients(f=10 + special.ndtri((np.arange(least) + 0.5) / least))
    options = Options(method=method, resamples=200)
    too_few = build_norms(table[1:], options=options).to_frame()["status"][0]
    assert too_few == f"too few speakers for limits ({least - 1} of the {least} needed)"
    norms = build_norms(table, options=options)
    found = score(patients(f=[13]), norms).features.iloc[0]
    assert found["position"] == "above"
    for text in (found["note"], norms.to_frame()["status"][0]):
        assert ("small sample: limits from only 20 speakers" in text) == (least == 20)
