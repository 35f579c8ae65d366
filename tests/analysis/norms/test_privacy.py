"""A folder of norms names nobody, and gives away nobody's value."""

import json
import re
import zipfile

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from speechnorms.analysis.cli.norms import command
from speechnorms.analysis.errors import SpeechnormsError
from speechnorms.analysis.norms import Options, build_norms, privacy, write_norms
from speechnorms.analysis.norms.reference import Reference
from speechnorms.analysis.norms.report.page import norms_report
from speechnorms.analysis.norms.sample import Sample

FEATURES = ["flat", "ageing"]


def people(n_women, n_men, seed=0):
    """The first woman is an outlier, and the oldest. Values have more digits than chance gives."""
    n, rng = n_women + n_men, np.random.default_rng(seed)
    ages = np.r_[93, rng.integers(21, 80, n - 1)]
    table = pd.DataFrame(
        {
            "speaker": [f"who{number}x" for number in range(n)],
            "sex": ["female"] * n_women + ["male"] * n_men,
            "age": ages,
            "flat": np.r_[777.7, np.zeros(n - 1)] + rng.normal(200, 20, n),
            "ageing": rng.normal(300 + 2 * ages, 20),
        }
    )
    return table.assign(path=table["speaker"] + ".wav")


def text_of(path):
    if path.suffix != ".xlsx":
        return path.read_text(encoding="utf-8")
    with zipfile.ZipFile(path) as book:
        return " ".join(book.read(name).decode() for name in book.namelist())


def values_in(text, table):
    """Find the speakers' values that the text has to seven digits or more."""
    numbers = np.array(re.findall(r"\d+\.\d{4,}", text), float)
    values = table[FEATURES].to_numpy().ravel()
    return {value for value in values if np.isclose(numbers, value, rtol=1e-8).any()}


def defined_by_rank(norms):
    """List the figures that EP28 and the deviation scores define as speakers' own ranks."""
    for cell in (cell for cell in norms.cells if cell.sample.n_speakers >= 10):
        yield np.median(cell.sample.values)
        if cell.interval:
            yield from np.quantile(cell.sample.values, [0.25, 0.75], method="weibull")
        if cell.options.method == "percentile":
            for estimate in (cell.with_outliers, cell.without_outliers):
                yield from (end for limit in estimate.limits for end in vars(limit).values())


@pytest.mark.parametrize(
    ("sizes", "method"), [((65, 1), "percentile"), ((260, 6), "percentile"), ((65, 1), "robust")]
)
def test_no_file_names_a_speaker_or_lists_their_value(tmp_path, sizes, method):
    table = people(*sizes).assign(town=lambda rows: np.where(rows.index < 2, "Tinyville", "City"))
    options = Options(method=method, resamples=200)
    norms = build_norms(table, options=options, roles={"town": "covariate"})
    write_norms(norms, tmp_path)
    assert "who0x" in set(norms.outliers()["speaker"])
    assert "tinyville" in " ".join(norms.notes).lower()
    unavoidable = np.array(list(defined_by_rank(norms)))
    texts = {path.name: text_of(path) for path in tmp_path.iterdir()}
    assert {"norms.xlsx", "report.html", "reference.json"} < set(texts)
    for name, text in texts.items():
        assert not re.search(r"who\d+x|tinyville", text, re.IGNORECASE), name
        found = values_in(text, table)
        assert all(np.isclose(unavoidable, value, rtol=1e-9).any() for value in found), name
    assert values_in(table.to_csv(), table) == set(table[FEATURES].to_numpy().ravel())
    assert json.loads(texts["reference.json"])["tasks"][0]["ages"] == [20, 95]

    rows = pd.read_csv(tmp_path / "norms.csv").query("n_speakers < 10")
    assert len(rows)
    assert rows.loc[:, "median":"upper_ci_high"].isna().all(axis=None)
    assert f"<th>Men</th><td>{sizes[1]}</td><td>–</td>" in texts["report.html"]


def test_a_task_of_nine_speakers_has_no_figure_at_all(tmp_path):
    write_norms(build_norms(people(9, 0).assign(snr_db=31.0)), tmp_path)
    [task] = Reference.read(tmp_path).tasks
    assert (task.ages, task.conditions) == (None, {})
    assert not values_in(" ".join(map(text_of, tmp_path.iterdir())), people(9, 0))
    assert "| flat | all | 9 | – | – | – |" in text_of(tmp_path / "norms.md")


def test_the_report_s_charts_do_not_move_with_the_most_extreme_speaker():
    table = people(300, 0)

    def charts(outlier):
        table.loc[0, "flat"] = outlier
        return re.findall("<svg.*?</svg>", norms_report(build_norms(table, features="flat")))

    assert charts(400.0) == charts(900.0) != []


@pytest.mark.parametrize(("method", "sex"), [("percentile", "male"), ("parametric", "")])
def test_one_speaker_s_value_does_not_follow_by_subtraction(method, sex):
    errors = []
    for seed in range(12):
        table = people(61, 1, seed)[1:].replace({"sex": {"male": sex}})
        norms = build_norms(table, by="sex", features="flat", options=Options(method=method))
        cells = Reference.of(norms).tasks[0].features[0].cells
        everyone, women = (cell.distribution for cell in cells[:2])
        assert women.mean == pytest.approx(table["flat"][:60].mean())
        assert everyone.mean == pytest.approx(table["flat"].mean(), abs=table["flat"].std() / 8)
        if method == "parametric":
            assert (everyone.lower + everyone.upper) / 2 == pytest.approx(everyone.mean)
        errors.append(61 * everyone.mean - 60 * women.mean - table["flat"].iloc[-1])
    assert np.sqrt(np.mean(np.square(errors))) > 20  # The SD itself makes a better guess.


def test_a_small_crossing_makes_only_the_partitions_around_it_subtractable():
    sizes = {("female", 30): 40, ("female", 70): 40, ("male", 30): 40, ("male", 70): 3}
    table = pd.DataFrame(
        [key for key, n in sizes.items() for _ in range(n)], columns=["sex", "age"]
    )
    norms = build_norms(table.assign(f=table.index / 7), row_per_speaker=True)
    found = [str(cell.partition) for cell in norms.cells if cell.is_subtractable]
    assert found == ["all", "sex=male", "age=50+"]


@given(st.integers(20, 3000))
def test_stored_quantiles_lie_several_speakers_apart(n):
    found = privacy.coarse_quantiles(Sample.of(np.arange(1.0, n + 1)), {})
    ranks = np.array(list(found.values()))
    assert ranks == pytest.approx(np.array(list(found)) * (n + 1))
    assert np.diff(np.r_[0, ranks, n + 1]).min() > 2.9
    assert min(ranks[0], n + 1 - ranks[-1]) > 4.9
    assert len(ranks) <= n / 4


@pytest.mark.parametrize("n", [39, 66, 200, 3000])
@pytest.mark.parametrize("shape", [stats.norm(), stats.lognorm(0.6)])
def test_coarse_quantiles_still_give_the_right_percentiles(n, shape):
    shares = np.arange(1, n + 1) / (n + 1)
    table = pd.DataFrame({"speaker": range(n), "f": shape.ppf(shares)})
    stored = Reference.of(build_norms(table)).tasks[0].features[0].cells[0].distribution
    found = stored.percentiles(table["f"].to_numpy())
    standard_errors = np.sqrt(shares * (1 - shares) / n)
    # Beyond the stored quantiles, a percentile is an estimate, and may be out by a few speakers.
    assert np.all(np.abs(found / 100 - shares) < np.maximum(standard_errors, 3 / n))
    assert stored.percentiles(np.array([stored.lower, stored.upper])) == pytest.approx([2.5, 97.5])


def test_outliers_are_listed_on_request_and_only_outside_the_folder(tmp_path):
    people(60, 0).to_csv(table := tmp_path / "table.csv", index=False)
    folder = tmp_path / "norms"

    def run(*options):
        return CliRunner().invoke(command, list(map(str, [table, "-o", folder, *options])))

    assert "Name a file outside it" in str(run("--list-outliers", folder / "a.csv").exception)
    assert not folder.exists()
    for _ in range(2):
        assert "Keep it private" in run("--list-outliers", tmp_path / "private.csv").output
    assert "who0x" in set(pd.read_csv(tmp_path / "private.csv")["speaker"])
    assert "is the input" in str(run("--list-outliers", table).exception)


@pytest.mark.parametrize("column", ["speaker", "copy", "nickname"])
def test_speakers_cannot_be_the_partitions(column):
    table = people(20, 0)
    with pytest.raises(SpeechnormsError, match="norms must name nobody"):
        build_norms(table.assign(copy=table["speaker"], nickname=table["speaker"] + "y"), by=column)
