import math
from datetime import date

import numpy as np
import pandas as pd
import pytest
from bs4 import BeautifulSoup
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from speechnorms.analysis.errors import SpeechnormsError
from speechnorms.analysis.features.catalogue import CATALOGUE, GROUPS
from speechnorms.analysis.kinds import TASK_KINDS
from speechnorms.analysis.norms import Options, build_norms, score, write_norms
from speechnorms.analysis.norms.reference import Reference
from speechnorms.analysis.norms.scoring.measure_row import Scale
from speechnorms.analysis.norms.scoring.report import scores_report
from tests.cohorts import whole_visits


@pytest.fixture(scope="module")
def vowel_norms():
    return build_norms(whole_visits(150, seed=0, kinds=["vowel"]), population="Choir singers")


def typical(kinds=("vowel",), **values):
    """One speaker's visit, at the reference's mean on everything but `values`."""
    takes = whole_visits(1, seed=1, kinds=kinds)
    return (takes.filter(CATALOGUE) * 0 + 10).combine_first(takes).assign(**values)


def pages(takes, norms, **options):
    return BeautifulSoup(scores_report(score(takes, norms, **options)), "html.parser").select(
        ".visit:not(.over-time)"
    )


def words(element):
    return " ".join(element.get_text().split())


def rows(page, where="> table"):
    """Each measure's value, interval, result and notes, by its name."""
    return {
        words(body.select_one("th[scope]")): [words(cell) for cell in body.select("td")]
        for body in page.select(f":scope {where} > tbody")
    }


def test_every_built_in_feature_has_a_name_of_its_own_within_each_kind():
    for kind in TASK_KINDS:
        own = [f for f in CATALOGUE.values() if kind in f.kinds and not GROUPS[f.group].is_vector]
        assert len({feature.label for feature in own} - {""}) == len(own)


def test_a_vowel_gets_no_norms_for_its_length_unless_they_are_named():
    table = whole_visits(40, seed=0, kinds=["vowel", "reading"])
    timed = build_norms(table).to_frame().query("feature == 'speech_duration_s'")
    assert set(timed["task"]) == {"my_reading"}
    named = build_norms(table, features="speech_duration_s").to_frame()
    assert set(named["task"]) == {"my_vowel", "my_reading"}
    only = table.query("task == 'my_vowel'")[["speaker", "task", "kind", "speech_duration_s"]]
    assert list(build_norms(only).to_frame()["feature"]) == ["speech_duration_s"]
    with pytest.raises(SpeechnormsError, match="To make norms of them, name"):
        build_norms(only.assign(hnr_db=np.nan))


def test_the_harmless_direction_is_shown_but_not_counted(vowel_norms):
    [page] = pages(typical(shimmer_local_pct=5.0, jitter_local_pct=12.9), vowel_norms)
    assert words(page.select_one(".finding")) == "Above the limits: Jitter."
    assert "Outside: 1 of" in words(page.select_one(".chance"))
    assert rows(page)["Shimmer"][2] == "Below, harmless"
    assert [words(row.th) for row in page.select("tbody.outside")] == ["Jitter"]


def test_the_direction_can_depend_on_the_kind():
    kinds = ["vowel", "reading"]
    norms = build_norms(whole_visits(60, seed=0, kinds=kinds))
    found = score(typical(kinds, f0_sd_hz=1.0), norms).features.query("feature == 'f0_sd_hz'")
    assert list(found["position"]) == ["below", "below"]
    assert list(found["counted"]) == [False, True]


def test_norms_that_record_no_direction_count_both(vowel_norms, tmp_path):
    without = {"tasks": {"__all__": {"features": {"__all__": {"concern"}}}}}
    stored = Reference.of(vowel_norms).model_dump_json(exclude=without)
    (tmp_path / "reference.json").write_text(stored)
    assert score(typical(shimmer_local_pct=5.0), tmp_path).takes["n_outside"].item() == 1


def test_the_page_opens_with_what_could_not_be_measured_and_has_no_overall_figure(vowel_norms):
    take = typical(f0_mean_hz=np.nan, missing="voice: a whisper")
    [page] = pages(take, vowel_norms)
    opening = words(page.select_one(".facts").find_next_sibling())
    assert opening.startswith("Could not be measured: Mean pitch. Reason: a whisper. There is no")
    assert rows(page)["Mean pitch"] == ["", "", "Not measurable", "A whisper."]
    assert "Nothing stands out" not in words(page)
    [page] = pages(take.assign(hnr_db=1.0), vowel_norms)
    assert not page.select(".chance")
    assert words(page.select_one(".finding")).startswith("Far below the limits: Harmonics")


def test_a_page_of_mostly_unjudged_measures_does_not_reassure():
    reference = whole_visits(60, seed=0, kinds=["vowel"]).assign(snr_db=40)
    [page] = pages(typical(snr_db=12), build_norms(reference))
    assert words(page.select_one(".finding")).startswith("Too little could be judged")
    assert "record in a quieter place" in words(page.select_one(".notice"))


@pytest.mark.parametrize(("shift_sds", "result"), [(0.6, "Far below"), (2, "Not judged")])
def test_pooled_limits_stand_in_for_a_small_split_only(shift_sds, result):
    def group(n, sex, mean):
        values = mean + stats.norm.ppf(np.arange(1, n + 1) / (n + 1))
        return pd.DataFrame({"speaker": [f"{sex}{at}" for at in range(n)], "sex": sex, "f": values})

    norms = build_norms(pd.concat([group(45, "f", 10), group(30, "m", 10 - shift_sds)]))
    assert norms.tasks[0].features[0].splits == ("sex",)
    [page] = pages(pd.DataFrame({"speaker": ["p"], "sex": "male", "f": [0.5]}), norms)
    assert rows(page, "table")["f"][2] == result


def test_a_page_names_the_reference_the_date_and_the_visit(vowel_norms, tmp_path):
    write_norms(vowel_norms, tmp_path / "choir")
    visits = pd.concat([typical(visit_number=n, date=f"2026-0{n}-15") for n in (1, 2)])
    first, second = pages(visits.reset_index(drop=True), tmp_path / "choir")
    for n, page in enumerate((first, second), 1):
        assert {f"Visit {n}", f"Recorded 2026-0{n}-15"} <= {*map(words, page.select(".facts li"))}
        assert f"Report made {date.today()}" in words(page)
        assert "Choir singers; 150 speakers, in the norms “choir”" in words(page)


def test_without_visits_each_day_is_one(vowel_norms):
    times = ["2026-01-15 09:00", "2026-01-15 09:05", "2026-03-02 10:00"]
    takes = pd.concat([typical(date=time) for time in times], ignore_index=True)
    assert ["2 recordings" in words(page) for page in pages(takes, vowel_norms)] == [True, False]


def test_a_long_visit_shows_a_dozen_measures_of_all_kinds_and_folds_the_rest():
    reference = whole_visits(60, seed=0)
    norms, visit = build_norms(reference), typical(reference["kind"].unique())
    [page] = pages(visit, norms)
    assert len(rows(page)) == 12
    assert {words(name) for name in page.select(":scope > table .take")} == set(visit["task"])
    assert len(page.select("tbody")) == len(score(visit, norms).features)
    assert "Nothing stands out" in words(page)

    # What the sentence names is shown with its value, though it is no main measure.
    visit.loc[visit["kind"] == "vowel", "jitter_rap_pct"] = 30.25
    [page] = pages(visit, norms)
    assert words(page.select_one(".finding")) == "Far above the limits: Jitter (RAP) in my_vowel."
    assert rows(page)["Jitter (RAP)"][0] == "30.25 %"


def test_with_local_controls_the_value_is_the_measured_one():
    def people(prefix, shift):
        return pd.DataFrame({"speaker": [f"{prefix}{n}" for n in range(99)]}).assign(
            f=np.arange(99) / 10 + shift
        )

    patient = pd.DataFrame({"speaker": ["p"], "f": [12.25]})
    [page] = pages(patient, build_norms(people("r", 15)), local_controls=people("c", 7))
    value, _, result, notes = rows(page)["f"]
    assert (value, result) == ("12.25", "Within")
    assert "local controls scale it to 20.25" in notes


def test_a_row_gives_counts_whole_and_its_own_group_and_cautions():
    table = pd.DataFrame({"speaker": range(200), "site": ["a; <b>"] * 40 + ["c"] * 160})
    table = table.assign(pause_count=table.index % 3, f=table.index + 0.5)
    take = pd.DataFrame({"speaker": ["p"], "site": ["a; <b>"], "pause_count": [1], "f": [900.0]})
    [page] = pages(take, build_norms(table, by="site"))
    assert rows(page)["Pauses"][:3] == ["1", "0 to 2", "Within"]
    assert "provisional" not in rows(page)["Pauses"][3]
    assert rows(page)["f"][3] == (
        "97th percentile or higher; compared with speakers with site a; <b> (n = 40); "
        "provisional limits."
    )


def test_no_percentile_contradicts_the_position():
    skewed = np.random.default_rng(0).lognormal(0, 1, 400)
    table = pd.DataFrame({"speaker": range(400), "f": skewed})
    norms = build_norms(table, options=Options(method="parametric"))
    # Limits of the mean ± 2 SD hold the very lowest value of so skewed a sample.
    [page] = pages(pd.DataFrame({"speaker": ["p"], "f": [skewed.min()]}), norms)
    assert rows(page)["f"][2] == "Within"
    assert "percentile" not in rows(page)["f"][3]


@given(st.integers(-50, 50), st.integers(-9, 9), st.integers(0, 9), st.sampled_from("012"))
def test_the_mark_lies_on_the_side_of_the_band_where_the_value_does(value, lower, span, open_side):
    upper, median = lower + span, lower + span / 2
    lower, upper = (
        math.nan if open_side == "1" else lower,
        math.nan if open_side == "2" else upper,
    )
    scale = Scale.of(value, lower, median, upper)
    assert (scale.value < scale.start, scale.value > scale.end) == (value < lower, value > upper)


def test_an_open_age_band_gives_the_reference_no_oldest_age():
    table = whole_visits(40, seed=0, kinds=["vowel"]).assign(age=["30-59", "60+"] * 20)
    (page,) = pages(typical(age=40), build_norms(table))
    assert "40 speakers aged 30 or more" in words(page)


def test_a_task_whose_takes_were_all_refused_opens_the_page():
    kinds = ["vowel", "reading"]
    norms, visit = build_norms(whole_visits(40, seed=0, kinds=kinds)), typical(kinds)
    refused = visit.assign(accepted=visit["task"] != "my_vowel")
    (page,) = pages(refused, norms)
    assert "No recording could be used for my_vowel." in words(page)
    assert "Nothing stands out" not in words(page)
    retaken = pd.concat([refused[~refused["accepted"]], visit.assign(accepted=True)])
    assert "Nothing stands out" in words(pages(retaken.reset_index(drop=True), norms)[0])


@pytest.mark.parametrize(("n_sds", "doubt"), [(2.8, "too unreliable"), (8, "rarely this far")])
def test_an_unreliable_measure_is_doubted_only_near_its_limits(n_sds, doubt):
    values = np.random.default_rng(0).normal(size=400)  # A speaker's two visits share nothing.
    table = pd.DataFrame({"speaker": [*range(200)] * 2, "day": [0] * 200 + [7] * 200, "f": values})
    [page] = pages(pd.DataFrame({"speaker": ["p"], "f": [n_sds]}), build_norms(table))
    assert doubt in rows(page)["f"][3]


def test_a_value_that_everyone_has_gets_no_percentile():
    table = pd.DataFrame({"speaker": range(200), "voice_breaks_per_s": 0.0})
    [page] = pages(table[:1], build_norms(table, features=["voice_breaks_per_s"]))
    [row] = rows(page).values()
    assert row[2:] == ["Within", "Compared with all speakers (n = 200)."]
