import numpy as np
import pandas as pd
import pytest

from speechnorms.analysis import tables
from speechnorms.analysis.errors import TableError
from speechnorms.analysis.norms import build_norms


@pytest.fixture
def table():
    """199 women and 199 men. `even` runs 1 to 199 in both; `apart` is 500 higher in women."""
    ranks = np.tile(np.arange(1.0, 200), 2)
    women = np.arange(398) < 199
    return pd.DataFrame(
        {
            "speaker": np.arange(398),
            "sex": np.where(women, "F", "M"),
            "even": ranks,
            "apart": ranks + 500 * women,
        }
    )


def rows(table, **options):
    return build_norms(table, **options).to_frame().set_index(["feature", "partition"])


def test_limits_and_recommendations(table):
    found = rows(table)
    women = found.loc["apart", "sex=female"]
    assert list(women[["n_speakers", "lower", "median", "upper"]]) == [199, 505, 600, 695]
    assert women["status"] == "ok"
    assert list(found.index[found["recommended"]]) == [
        ("even", "all"),
        ("apart", "sex=female"),
        ("apart", "sex=male"),
    ]
    assert found.loc["apart", "all"]["status"] == "pools groups that differ by sex"


@pytest.mark.parametrize("by", [None, ["Sex"]])
def test_gender_stands_in_for_sex(table, by):
    assert ("even", "gender=male") in rows(table.rename(columns={"sex": "gender"}), by=by).index


def test_columns_cross_and_only_those_that_matter_are_recommended(table):
    table["Site"] = np.resize(["Oslo", "Rome", "OSLO", "NA"], 398)
    found = rows(table, by=["sex", "site"]).loc["apart"]
    assert len(found) == 1 + 2 + 2 + 4
    assert found.loc["sex=female;Site=Oslo", "n_speakers"] == 100
    assert list(found.index[found["recommended"]]) == ["sex=female", "sex=male"]


@pytest.mark.parametrize(
    ("values", "status"),
    [
        (np.arange(38), "too few speakers for limits (38 of the 39 needed)"),
        (np.arange(39), "provisional: 39 of the 120 speakers advised; too few to close"),
        (np.r_[np.arange(117), 300, 400, 500], "wide confidence interval on the upper limit"),
        (np.r_[np.zeros(198), 1, 2], "zero width: 99% of speakers"),
    ],
)
def test_statuses(values, status):
    row = rows(pd.DataFrame({"f": values}), row_per_speaker=True).iloc[0]
    assert row["status"].startswith(status)
    assert np.isnan(row["lower"]) == (len(values) < 39)


def test_each_task_has_only_the_features_measured_in_it(table):
    both = pd.concat([table.assign(task="a"), table.assign(task="b", apart=np.nan)])
    found = build_norms(both, by=[]).to_frame()
    assert found[["task", "feature"]].to_numpy().tolist() == [
        ["a", "even"],
        ["a", "apart"],
        ["b", "even"],
    ]


def test_patients_symptoms_refused_takes_and_other_stimuli_are_left_out(table):
    table = table.assign(group="Healthy", symptoms="no", accepted="true", stimulus="v2")
    table.loc[0:9, "group"] = "unhealthy"
    table.loc[5:12, "symptoms"] = "Yes"
    table.loc[20:21, "accepted"] = "FALSE"
    table.loc[30:33, "stimulus"] = "v1"
    table.loc[40, ["symptoms", "accepted", "stimulus"]] = ""
    norms = build_norms(table)
    assert [out.n_takes for out in norms.exclusions] == [2, 10, 3, 4]
    assert norms.cells[0].sample.n_speakers == 398 - 19
    assert len(build_norms(table, by=["stimulus"]).exclusions) == 3


def test_groups_that_differ_only_in_spread_are_said_to_be_pooled(table):
    table["wide"] = (table["even"] - 100) * np.where(table["sex"] == "F", 1, 3)
    assert "pools groups that differ by sex" in rows(table).loc["wide", "all"]["status"]


def test_identifiers_covariates_and_bookkeeping_are_not_features(table):
    others = ["ID", "subject#", "age", "education_years", "take", "repeats", "duration_s"]
    others += ["sample_rate", "channels", "Unnamed: 0", "analysed_end_s", "birth_year"]
    table = table.assign(
        path="a.wav", smoker=table.index % 2, **dict.fromkeys(others, table.index % 90)
    )
    settings = build_norms(table, controls="all").provenance.settings
    assert settings["features"] == ["even", "apart"]
    named = build_norms(table, features=["Age"], controls="all")
    assert named.provenance.settings["features"] == ["age"]


def test_a_feature_is_known_however_its_header_is_spelt(table):
    assert (
        rows(table.rename(columns={"even": "F0 Mean (Hz)"})).loc["f0_mean_hz", "all"]["unit"]
        == "Hz"
    )


def test_columns_carried_through_measure_are_not_features(table):
    table = table.assign(f0_mean_hz=table["even"], analysed_start_s=0, missing="")
    assert set(build_norms(table).to_frame()[["feature", "unit"]].itertuples(index=False)) == {
        ("f0_mean_hz", "Hz")
    }


@pytest.mark.parametrize(
    ("change", "options", "cause"),
    [
        (lambda t: t.drop(columns="speaker"), {}, "row_per_speaker=True"),
        (lambda t: t[["speaker", "sex"]], {}, "has no features"),
        (lambda t: t.assign(accepted=False), {}, "Take not accepted: 398"),
        (lambda t: t.assign(symptoms="cough"), {}, "symptoms is 'cough', expected yes or no"),
        (lambda t: t.astype(str).replace("7.0", "7.o"), {}, "even is '7.o'"),
        (lambda t: t, {"features": ["evan"]}, "Did you mean 'even'"),
        (lambda t: t.assign(hnr_db=1.5), {"features": ["hnr"]}, "Did you mean 'hnr_db'"),
        (lambda t: t, {"by": ["even"]}, "199 different values"),
    ],
)
def test_a_table_that_cannot_be_used_says_why(table, change, options, cause):
    with pytest.raises(TableError, match=cause):
        build_norms(change(table), **options)


def test_a_column_with_units_is_a_feature_and_none_with_numbers_is_dropped_unsaid(table):
    table["even"] = [f"{value} ms" for value in table["even"]]
    table["range"] = [f"{n}-{n + 1}" for n in table.index]
    table["address"] = [f"{n} {'ABCDEFGH'[n % 8]} Street" for n in table.index]
    norms = build_norms(table, by="sex")
    women = norms.to_frame().iloc[1]
    assert list(women[["feature", "unit", "lower", "upper"]]) == ["even", "ms", 5, 195]
    assert norms.notes == ["Not taken for features, unless named: range, address."]
    with pytest.raises(TableError, match="but its unit is Hz"):
        build_norms(table.rename(columns={"even": "f0_mean_hz"}))


def test_stray_words_among_few_different_numbers_are_named(table):
    table["count"] = ["failed", "refused", "ill", "lost"] + ["4", "5"] * 197
    with pytest.raises(TableError, match="count is 'failed', expected a number"):
        build_norms(table, controls="all")


def test_features_come_in_the_order_that_suits_the_task_unless_they_are_named(table):
    names = ["mine", "mfcc1_mean_db", "f1_mean_hz", "speech_rate_per_s", "hnr_db", "f0_mean_hz"]
    table = table[["speaker"]].assign(**dict.fromkeys(names, table["even"]))

    def order(table, **options):
        return [names.index(name) for name in build_norms(table, **options).to_frame()["feature"]]

    assert order(table.assign(task="a", kind="Vowel")) == [5, 4, 2, 1, 0, 3]
    assert order(table.assign(task="rainbow")) == [3, 5, 4, 2, 1, 0]
    assert order(table.assign(task="rainbow"), features=names) == [0, 1, 2, 3, 4, 5]


def test_a_table_that_was_read_keeps_its_row_numbers(tmp_path):
    (tmp_path / "f.csv").write_text("speaker,f\na,1\nb,3\nc,4.o\n")
    with pytest.raises(TableError, match=r"f\.csv, row 4"):
        build_norms(tables.read_table(tmp_path / "f.csv"))


def test_one_embedding_column_is_named_once(table):
    notes = build_norms(table.assign(embedding_001=0.5)).notes
    assert notes == ["Not taken for features, unless named: embedding_001."]
