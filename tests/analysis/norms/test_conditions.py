import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from speechnorms.analysis.features import measure_corpus
from speechnorms.analysis.norms import build_norms, check_adoption, score, write_norms
from speechnorms.analysis.norms.reference import Reference
from tests.signals import phrases, write_audio

GOOD = {"snr_db": 40.0, "decay_time_s": 0.09, "bandwidth_hz": 8000.0, "clipped_pct": 0.0}
FEATURES = ["f0_mean_hz", "hnr_db", "intensity_sd_db", "mfcc1_mean_db"]


def takes(n, name="r", **conditions):
    values = pd.DataFrame(np.random.default_rng(n).normal(20, 2, (n, 4)), columns=FEATURES)
    speakers = [f"{name}{number}" for number in range(n)]
    return values.assign(speaker=speakers, **{"task": "read"} | GOOD | conditions)


def norms_of(table):
    return build_norms(table, by=[], features=FEATURES)


def withheld(scores, why="conditions"):
    return set(scores.features["feature"][scores.features["unjudged"] == why])


@pytest.fixture(scope="module")
def norms():
    return norms_of(takes(60))


@pytest.mark.parametrize(
    ("conditions", "moved", "advice"),
    [
        ({"snr_db": 15}, {"hnr_db", "intensity_sd_db"}, "quieter place"),
        ({"total_snr_db": 16}, {"hnr_db", "intensity_sd_db"}, "quieter place"),
        ({"decay_time_s": 0.2}, {"hnr_db", "intensity_sd_db"}, "closer to the microphone"),
        ({"bandwidth_hz": 3400}, {"intensity_sd_db"}, "not by telephone"),
        ({"clipped_pct": 8}, {"hnr_db", "intensity_sd_db"}, "level turned down"),
    ],
)
def test_a_difference_either_way_withholds_only_what_it_moves(norms, conditions, moved, advice):
    scores = score(takes(1, "p", **conditions), norms)
    assert withheld(scores) == moved
    rows = scores.features.set_index("feature")
    assert rows.loc["f0_mean_hz", "position"] != ""
    assert advice in rows.loc["intensity_sd_db", "note"]
    assert rows.loc["intensity_sd_db", "position"] == ""
    assert rows.loc[list(moved), "value"].notna().all()

    poor = norms_of(takes(60, **conditions))
    assert set(poor.to_frame()["n_speakers"]) == {60}
    assert withheld(score(takes(1, "p", **conditions), poor)) == set()
    assert withheld(score(takes(1, "p"), poor)) == moved


@settings(max_examples=10)
@given(st.floats(30, 90), st.floats(0.03, 0.12), st.floats(7000, 24_000))
def test_good_recordings_are_alike_however_good(norms, snr_db, decay_time_s, bandwidth_hz):
    take = takes(1, "p", snr_db=snr_db, decay_time_s=decay_time_s, bandwidth_hz=bandwidth_hz)
    assert withheld(score(take, norms)) == set()


def test_norms_lose_the_spoilt_value_and_keep_the_take():
    found = norms_of(pd.concat([takes(45), takes(30, "noisy", snr_db=12)], ignore_index=True))
    counts = found.to_frame().set_index("feature")["n_speakers"]
    assert (counts["f0_mean_hz"], counts["hnr_db"]) == (75, 45)
    assert any("noise may have moved them: 90, in 30 of 75 takes" in note for note in found.notes)
    assert Reference.of(found).tasks[0].conditions == GOOD


def test_a_take_that_cannot_tell_its_room_gets_that_of_its_own_visit(norms):
    blind = takes(2, snr_db=np.nan, decay_time_s=np.nan).assign(visit_number=[1, 2])
    other = takes(1, task="story", decay_time_s=0.2).assign(visit_number=1)
    scores = score(pd.concat([blind, other], ignore_index=True).assign(speaker="p"), norms)
    hnr = scores.features[scores.features["feature"] == "hnr_db"]
    assert list(hnr["unjudged"]) == ["conditions", ""]
    assert ["noise or room echo could not" in note for note in scores.takes["note"]] == [
        False,
        True,
    ]


def test_a_vowel_hides_noise_that_the_visits_speech_shows(norms):
    visit = pd.concat([takes(1, decay_time_s=np.nan), takes(1, task="story", total_snr_db=16)])
    assert "hnr_db" in withheld(score(visit, norms))


@pytest.mark.parametrize(("decay_time_s", "is_judged"), [(0.14, True), (0.2, False)])
def test_a_take_has_its_visits_room_unless_it_clearly_differs(norms, decay_time_s, is_judged):
    others = [takes(1, task=task, decay_time_s=0.11) for task in ("story", "days")]
    visit = pd.concat([takes(1, decay_time_s=decay_time_s), *others])
    assert ("hnr_db" not in withheld(score(visit, norms))) == is_judged


@pytest.mark.parametrize(("n_speakers", "recorded"), [(9, {}), (10, GOOD)])
def test_conditions_are_rounded_and_need_ten_speakers(n_speakers, recorded):
    table = pd.concat([takes(n_speakers, snr_db=40.3, decay_time_s=0.0912)] * 3, ignore_index=True)
    found = build_norms(table, by=[], features=FEATURES, all_takes=True)
    assert Reference.of(found).tasks[0].conditions == recorded


def test_what_follows_the_microphone_is_judged_only_on_request(norms):
    assert withheld(score(takes(1, "p"), norms), "microphone") == {"mfcc1_mean_db"}
    assert all(score(takes(1, "p"), norms, same_microphone=True).features["position"] != "")
    noisy = score(takes(1, "p", snr_db=15), norms, same_microphone=True)
    assert "mfcc1_mean_db" in withheld(noisy)


def test_local_controls_take_the_place_of_the_reference(norms):
    local = takes(25, "c", decay_time_s=0.2)
    alike = score(takes(1, "p", decay_time_s=0.2), norms, local_controls=local)
    assert all(alike.features["position"] != "")
    assert "hnr_db" in withheld(score(takes(1, "p"), norms, local_controls=local))


def test_adoption_tests_every_limit_in_the_sites_own_room(norms):
    assert set(check_adoption(takes(20, "c", snr_db=15), norms)["feature"]) == set(FEATURES)


def test_unknown_conditions_are_scored_and_named(norms, tmp_path):
    scores = score(takes(1, "p").drop(columns=list(GOOD)), norms)
    assert withheld(scores) == set()
    assert any("could not be checked" in line for line in scores.remarks)
    of_vowels = norms_of(takes(60, decay_time_s=np.nan))
    scores = score(takes(1, "p", decay_time_s=0.2), of_vowels)
    assert any("how much room echo the reference" in note for note in scores.notes)
    assert any("more room echo than a good recording" in note for note in scores.remarks)

    write_norms(norms, tmp_path)
    released = json.loads((tmp_path / "reference.json").read_text()) | {"format": 1}
    del released["tasks"][0]["conditions"]
    (tmp_path / "reference.json").write_text(json.dumps(released))
    scores = score(takes(1, "p", snr_db=15), tmp_path)
    assert all(scores.features["position"] != "")
    assert any(
        "conditions of the reference recordings are unknown" in note for note in scores.notes
    )


def test_a_recording_is_measured_for_its_conditions_too(tmp_path):
    for name, snr_db in (("quiet", 45), ("noisy", 15)):
        write_audio(tmp_path / f"{name}.wav", phrases([0.5], snr_db=snr_db))
    (tmp_path / "manifest.csv").write_text("path,speaker,task,kind\nquiet.wav,s,read,spontaneous\n")
    quiet = measure_corpus(tmp_path, groups=["quality"], jobs=1)[list(GOOD)].iloc[0]
    norms = norms_of(takes(60, kind="spontaneous", **quiet))
    assert withheld(score(tmp_path / "quiet.wav", norms, task="read")) == set()
    assert "hnr_db" in withheld(score(tmp_path / "noisy.wav", norms, task="read"))
