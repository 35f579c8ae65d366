"""Outliers, age, clusters and the files beside norms.csv."""

import io
import re

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from scipy import stats

from speechnorms.analysis.errors import SpeechnormsError
from speechnorms.analysis.norms import Options, build_norms, comparisons, outliers, write_norms
from speechnorms.analysis.norms.options import METHODS, OUTLIER_RULES
from speechnorms.analysis.norms.outputs import sheets
from speechnorms.analysis.norms.report.methods import methods_paragraph
from speechnorms.analysis.norms.report.papers import paper_table
from speechnorms.analysis.norms.report.workbook import table_files
from speechnorms.analysis.norms.sample import Sample


def people(n, seed=0):
    rng = np.random.default_rng(seed)
    table = {
        "speaker": np.arange(n),
        "sex": rng.choice(["f", "m"], n),
        "age": rng.integers(20, 80, n),
    }
    return pd.DataFrame(table), rng


def test_tukey_takes_skew_for_outliers_and_horn_does_not():
    sample = Sample.of(np.r_[stats.lognorm(0.8).ppf(np.arange(1, 100) / 100), 500])
    first, third = np.quantile(sample.values, [0.25, 0.75])
    assert list(outliers.tukey(sample)) == list(sample.values > third + 1.5 * (third - first))
    assert outliers.tukey(sample).sum() > 5
    assert sample.values[outliers.horn(sample)].max() == 500
    assert outliers.horn(sample).sum() <= 3
    assert list(sample.values[outliers.reed(sample)]) == [500]


@pytest.mark.parametrize("power", [-3, -1.2, -0.3, 0.2, 0.7, 1.8, 4])
def test_horn_s_power_is_the_likeliest_of_the_whole_grid(power):
    values = np.random.default_rng(0).normal(10, 2, 300) ** (1 / power)
    grid = np.arange(-20, 21) / 10
    likeliest = grid[np.argmax([stats.boxcox_llf(each, values) for each in grid])]
    assert outliers.horn_power(Sample.of(values)) == likeliest


def test_outliers_are_kept_listed_and_shown_both_ways():
    table = pd.DataFrame({"speaker": range(200), "f": np.r_[np.arange(101.0, 300), 9000]})
    kept = sheets(build_norms(table))
    assert kept["norms"]["n_speakers"][0] == 200
    listed = build_norms(table).outliers()[["speaker", "value", "rules"]]
    assert list(listed.iloc[0]) == ["199", 9000, "horn tukey reed"]
    details = kept["details"].iloc[0]
    assert details["upper_with_outliers"] == pytest.approx(100 + 0.975 * 201)
    assert details["upper_without_outliers"] == 100 + 0.975 * 200
    dropped = build_norms(table, options=Options(drop_outliers=True)).to_frame().iloc[0]
    assert (dropped["n_speakers"], dropped["upper"]) == (199, details["upper_without_outliers"])


def test_mahalanobis_finds_a_take_that_is_odd_only_in_its_features_together():
    table, rng = people(600)
    shared = rng.normal(size=600)
    table = table.assign(
        a=shared + 0.3 * rng.normal(size=600), b=shared + 0.3 * rng.normal(size=600)
    )
    table["copy"] = table["a"]
    table.loc[7, ["a", "copy", "b"]] = [1.8, 1.8, -1.8]
    found = build_norms(table).outliers()
    assert list(found["rules"][found["speaker"] == "7"]) == ["mahalanobis"]
    assert (found["rules"] == "mahalanobis").sum() <= 3


def test_age_is_banded_and_crossed_with_sex_by_default():
    table, rng = people(800)
    table["f"] = rng.normal(size=800) + 2 * (table["age"] >= 50) + 2 * (table["sex"] == "f")
    found = build_norms(table).to_frame().set_index("partition")
    older_women = (table["age"] >= 50) & (table["sex"] == "f")
    assert found.loc["sex=female;age=50+", "n_speakers"] == older_women.sum()
    assert list(found["recommended"]) == [False] * 5 + [True] * 4
    three = build_norms(table, by=["age"], options=Options(age_bands=(40, 60))).to_frame()
    assert list(three["partition"]) == ["all", "age=0-39", "age=40-59", "age=60+"]


def test_a_table_s_own_age_bands_are_used_and_an_impossible_age_is_named():
    table = pd.DataFrame({"speaker": range(4), "f": range(4), "age": ["20-29", "30-39"] * 2})
    assert list(build_norms(table).to_frame()["partition"]) == ["all", "age=20-29", "age=30-39"]
    with pytest.raises(SpeechnormsError, match="age is '1984', expected years"):
        build_norms(table.assign(age=["30", "1984", "Over 90", ""]))


def test_older_speakers_being_men_does_not_split_pitch_by_age():
    table, rng = people(1000)
    table["sex"] = np.where(rng.random(1000) < np.where(table["age"] >= 50, 0.8, 0.2), "m", "f")
    table["f0"] = np.where(table["sex"] == "m", 120, 205) * rng.lognormal(0, 0.1, 1000)
    assert build_norms(table, by=["age"]).tasks[0].features[0].splits == ("age",)
    assert build_norms(table).tasks[0].features[0].splits == ("sex",)


@given(
    *[st.lists(st.integers(0, 9), min_size=10, max_size=40).filter(lambda x: max(x) > min(x))] * 2
)
def test_mann_whitney_agrees_with_scipy(first, second):
    expected = stats.mannwhitneyu(first, second, method="asymptotic").pvalue
    assert comparisons.mann_whitney_p(np.array(first), np.array(second)) == pytest.approx(expected)


def test_lahti_splits_a_shifted_group_but_seldom_two_that_are_alike():
    rng = np.random.default_rng(0)

    def verdict(n, shift):
        return comparisons.lahti([Sample.of(rng.normal(at, 1, n)) for at in (0, shift)]).verdict

    assert verdict(600, 1.5) == verdict(200, 5) == "split"
    assert np.mean([verdict(120, 0) == "split" for _ in range(200)]) < 0.05


def test_centiles_follow_the_true_curves_and_stop_at_the_ages_sampled():
    table, rng = people(3000)

    def true(age, z):
        return 30 - 0.003 * (age - 20) ** 2 + z * (1 + age / 40)

    table["f"] = true(table["age"], rng.normal(size=3000))
    table.loc[0, "age"] = 110
    norms = build_norms(table)
    found = sheets(norms)["centiles"]
    assert (found["age"].min(), found["age"].max()) == (20, 79)
    for column, z in {"p2_5": -1.96, "p50": 0, "p97_5": 1.96}.items():
        errors_sd = (found[column] - true(found["age"], z)) / (1 + found["age"] / 40)
        assert errors_sd.abs().max() < 0.3
    [curves] = norms.tasks[0].features[0].centiles.values()
    shares = [share for check in curves.checks for share in (check.below, check.above)]
    assert shares == pytest.approx([0.025] * 6, abs=0.015)
    assert "centiles" not in sheets(build_norms(table[:119]))


def test_clusters_come_from_correlations_within_partitions():
    table, rng = people(500)
    core, women = rng.normal(size=500), 6 * (table["sex"] == "f")
    table = table.assign(
        a=core + 0.4 * rng.normal(size=500), b=core, c=0.4 * rng.normal(size=500) - core
    )
    table = table.assign(d=women + rng.normal(size=500), e=women + rng.normal(size=500))
    found = sheets(build_norms(table))["clusters"].set_index("feature")["prototype"]
    assert dict(found) == {"a": "b", "b": "b", "c": "b", "d": "d", "e": "e"}


def test_each_cell_says_how_many_more_speakers_it_needs():
    table = pd.DataFrame({"speaker": range(130), "sex": ["f"] * 100 + ["m"] * 30, "f": range(130)})
    found = sheets(build_norms(table))["details"]
    assert list(found["more_speakers_for_limits"]) == [0, 0, 9]
    assert list(found["more_speakers_for_advised"]) == [0, 20, 90]


def test_our_own_corpus_gives_each_speaker_s_first_accepted_take():
    takes = [("v1", 1, False, "", 900), ("v1", 2, True, "clock", 800), ("v1", 3, True, "", 1)]
    takes += [("v1", 4, True, "", 700), ("v2", 1, True, "", 600)]
    table = pd.DataFrame(takes, columns=["visit", "take", "accepted", "flags", "f"]).assign(
        speaker="a"
    )
    norms = build_norms(table, features=["f"])
    assert list(norms.cells[0].sample.values) == [1]
    assert [out.n_takes for out in norms.exclusions] == [1, 1, 2]
    assert len(build_norms(table, features=["f"], all_takes=True).cells[0].sample.values) == 3


def test_the_methods_paragraph_says_what_was_run():
    table, rng = people(150)
    table = table.assign(f=rng.normal(size=150), symptoms=table.index < 3)
    plain = methods_paragraph(build_norms(table))
    assert all(words in plain for words in ("147 speakers", "symptoms: 3", "binomial", "and kept"))
    options = Options(method="robust", resamples=300, seed=4, outliers="tukey", drop_outliers=True)
    other = methods_paragraph(build_norms(table, by=[], options=options))
    assert all(words in other for words in ("Pesce", "300 resamples, seed 4", "fences and removed"))
    assert not re.search("binomial|Harris|clustered", other)


def test_users_text_stays_text_in_the_workbook_and_the_paper_s_tables():
    name = "=1+1 | 5% \\x <b> *a*"
    norms = build_norms(pd.DataFrame({"speaker": range(199), "task": name, name: range(1, 200)}))
    book = openpyxl.load_workbook(io.BytesIO(table_files(sheets(norms), [])["norms.xlsx"]))
    row = {head.value: cell for head, cell in zip(*book["Recommended"].rows, strict=True)}
    assert (row["feature"].value, row["feature"].data_type, row["upper"].value) == (name, "s", 195)
    html = MarkdownIt().enable("table").render(paper_table(norms, "md"))
    assert "<td>=1+1 | 5% \\x &lt;b&gt; *a*</td>" in html
    assert "195 (" in html
    latex = r"=1+1 \textbar{} 5\% \textbackslash{}x \textless{}b\textgreater{} {*}a{*} & all & 199"
    assert latex in paper_table(norms, "tex")


@settings(max_examples=25)
@given(
    st.sampled_from(METHODS),
    st.sampled_from(OUTLIER_RULES),
    st.booleans(),
    st.sampled_from([1, 12, 45, 130]),
    st.integers(1, 2),
)
def test_awkward_features_are_written_by_every_method(
    tmp_path_factory, method, rule, drop, n, takes
):
    table, rng = people(n * takes, seed=n)
    table = table.assign(
        speaker=table.index % n,
        constant=3.0,
        rare=rng.poisson(0.05, len(table)),
        tiny=1e-9 * rng.lognormal(0, 2, len(table)),
        gappy=np.where(rng.random(len(table)) < 0.6, np.nan, rng.normal(size=len(table))),
    )
    options = Options(method=method, outliers=rule, drop_outliers=drop, resamples=200)
    norms = build_norms(table, features=list(table)[3:], options=options)
    folder = tmp_path_factory.mktemp("norms")
    write_norms(norms, folder)
    found = pd.read_csv(folder / "norms.csv")
    assert not (found["lower"] > found["upper"]).any()
    assert (found["status"] != "ok")[found["upper"].isna()].all()
    page = re.sub('base64,[^"]*', "", (folder / "report.html").read_text(encoding="utf-8"))
    assert not re.search(r"\bnan\b", page)
