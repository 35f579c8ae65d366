import json
import sys
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st
from scipy import signal
from sklearn.linear_model import Ridge
from sklearn.metrics import roc_auc_score

from speechnorms.analysis.audio import RATE_HZ, resample
from speechnorms.analysis.cli.audit import command
from speechnorms.analysis.detection import audit_corpus
from speechnorms.analysis.detection.audit import permutation, strata, wav2vec
from speechnorms.analysis.detection.audit.conditions import conditions_of
from speechnorms.analysis.detection.audit.confounds import find_confounds
from speechnorms.analysis.detection.audit.nonspeech import WINDOW_S, room_starts_s, spread
from speechnorms.analysis.detection.audit.results import answer
from speechnorms.analysis.errors import SpeechnormsError
from speechnorms.analysis.features.takes import take_of
from tests.signals import noise, silence, vowel, write_audio

N = 24
voice = cache(vowel)


def recording(number, *, pause_s=0.7, f0_hz=120, gain=1.0, hum_hz=0, gated=False):
    """A pause, a vowel and a pause, in a room of the speaker's own loudness."""
    spoken = np.r_[silence(pause_s), gain * voice(0.6, f0_hz=f0_hz), silence(pause_s)]
    rms = 0.001 * np.random.default_rng(number).uniform(0.5, 2)
    room = noise(len(spoken) / RATE_HZ, rms=rms, seed=number)
    # An amplitude of 0.25 is 0.25² / 2 of the room's power: 15 dB under it.
    hum = 0.25 * rms * np.sin(2 * np.pi * hum_hz * np.arange(len(spoken)) / RATE_HZ)
    return (spoken + (0 if gated else room) + hum).astype(np.float32)


def measured(samples):
    return conditions_of(take_of(samples, RATE_HZ, "vowel"))


@cache
def speaker(number, **how):
    return measured(recording(number, **how))


def judged(conditions, n_groups=2, **columns):
    numbers = np.arange(len(conditions))
    groups = np.array(list("abc"))[numbers * n_groups // len(conditions)]
    plain = {"speaker": numbers, "group": groups, "task": "ah", "kind": "vowel", "browser": ""}
    return find_confounds(pd.DataFrame(plain | columns), conditions)


def halves(**how):
    return [speaker(n, **(how if n >= N // 2 else {})) for n in range(N)]


def differing(verdict):
    return {test.name for test in verdict.tests if test.differs}


@pytest.mark.parametrize("hum_hz", [50, 60])
def test_a_faint_hum_is_found(hum_hz):
    verdict = judged(halves(hum_hz=hum_hz))
    assert verdict.confounded
    assert differing(verdict) == {"non-speech", "mains hum"}
    assert verdict.nonspeech_auc > 0.9
    assert 0.5 < verdict.nonspeech_auc_ci[0] < 0.8  # Twelve in a group cannot show more.


def test_other_voices_and_longer_pauses_are_no_confound():
    verdict = judged(halves(pause_s=2.0, f0_hz=220, gain=0.4))
    assert verdict.confounded is False
    assert "does not prove" in answer(verdict)


def test_one_group_of_three_that_differs_is_found():
    conditions = [speaker(n, **({"hum_hz": 50} if n >= 16 else {})) for n in range(N)]
    assert "mains hum" in differing(judged(conditions, n_groups=3))


def test_a_task_with_a_room_of_its_own_is_no_confound_however_the_groups_share_it():
    loud = np.r_[np.arange(30) < 5, np.arange(30) < 25]
    conditions = [speaker(n, hum_hz=50) if hums else speaker(n) for n, hums in enumerate(loud)]
    assert judged(conditions).confounded
    assert judged(conditions, task=np.where(loud, "ah", "ee")).confounded is False


def test_a_stray_speaker_in_the_other_groups_task_hides_no_confound():
    tasks = ["home"] * 11 + ["clinic", "home"] + ["clinic"] * 11
    assert "mains hum" in differing(judged(halves(hum_hz=50), task=tasks))


def test_matched_pairs_with_a_text_each_raise_no_alarm():
    # Less their pair's mean, a patient's values would be the exact opposite of the control's.
    paired, unpaired = judged(halves(), task=np.arange(N) % 12), judged(halves())
    assert paired.tests == unpaired.tests


def test_groups_are_permuted_only_among_speakers_whom_tasks_link():
    did = {n: "ab" if n == 0 else "abc"[n // 8] for n in range(N)}
    rows = [(n, "xy"[n % 2], task, "vowel") for n, tasks in did.items() for task in tasks]
    rows = strata.comparable(pd.DataFrame(rows, columns=["speaker", "group", "task", "kind"]))
    assert sorted(rows.groupby("block")["task"].unique().map("".join)) == ["ab", "c"]


@pytest.mark.parametrize(("n_narrow", "expected"), [(0, set()), (12, {"bandwidth"})])
def test_a_few_telephones_count_but_a_slight_shift_of_the_edge_does_not(n_narrow, expected):
    # 12 of 120 at half the bandwidth move their group's mean by only 0.1 octaves.
    edges_hz = [7000] * 120 + [6900] * (120 - n_narrow) + [3450] * n_narrow
    trimmed = measured(voice(1.0, hnr_db=30))
    assert differing(judged([replace(trimmed, bandwidth_hz=hz) for hz in edges_hz])) == expected


def test_many_takes_of_a_speaker_are_no_more_evidence_than_one():
    once = judged(halves())
    often = judged([c for c in halves() for _ in range(5)], speaker=np.arange(5 * N) // 5)
    assert often.confounded is False
    assert often.tests[1].p_value > once.tests[1].p_value / 3


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("sample rate", {"sample_rate_hz": 44_100}),
        ("codec", {"codec": "mp3"}),
        ("bandwidth", {"bandwidth_hz": 4000}),
    ],
)
def test_a_property_of_the_files_is_found_without_any_nonspeech(name, change):
    trimmed = measured(voice(1.0, hnr_db=30))
    verdict = judged([trimmed] * 8 + [replace(trimmed, **change)] * 8)
    assert (verdict.confounded, verdict.nonspeech_auc, differing(verdict)) == (True, None, {name})


def test_browsers_count_but_their_versions_do_not():
    assert differing(judged(halves(), browser=["chrome 120"] * 12 + ["safari"] * 12)) == {"browser"}
    assert not judged(halves(), browser=["chrome 120"] * 12 + ["chrome 121"] * 12).confounded


def test_digital_silence_is_a_condition():
    assert "digital silence" in differing(judged(halves(gated=True)))


@pytest.mark.parametrize("how", ["trimmed", "gated", "few"])
def test_what_cannot_be_judged_is_not_called_clean(how):
    conditions = {
        "trimmed": [measured(voice(1.0, hnr_db=30))] * N,
        "gated": [speaker(0, gated=True)] * N,
        "few": halves(hum_hz=50)[9:15],
    }[how]
    verdict = judged(conditions)
    assert (verdict.confounded, verdict.nonspeech_auc, verdict.p_value) == (None, None, None)
    assert "cannot tell" in answer(verdict)


def test_windows_keep_clear_of_a_breath_a_vowel_and_its_faint_end():
    band = signal.butter(4, (1500, 3500), "band", fs=RATE_HZ, output="sos")
    breath = signal.sosfilt(band, noise(0.3, rms=0.002))
    sounds = np.r_[silence(0.6), breath, silence(0.6), voice(1.0), 0.02 * voice(2.0), silence(0.6)]
    samples = (sounds + noise(5.1, rms=0.0003, seed=1)).astype(np.float32)
    starts_s = room_starts_s(take_of(samples, RATE_HZ, "vowel"))
    assert len(starts_s) >= 5
    for start_s, end_s in ((0.6, 0.9), (1.5, 4.5)):
        assert ((starts_s + WINDOW_S <= start_s) | (starts_s >= end_s)).all()


def test_bandwidth_is_the_channels_and_not_the_voices():
    def narrowed(samples):
        return resample(resample(samples, RATE_HZ, 14_000), 14_000)

    spoken = np.r_[silence(0.7), voice(1.0, hnr_db=5), silence(0.7)]
    room = noise(2.4, rms=0.0003)
    assert measured(narrowed(spoken + room)).bandwidth_hz == pytest.approx(7000, abs=400)
    assert measured(narrowed(spoken) + room).bandwidth_hz == RATE_HZ / 2


def test_the_closed_form_is_ridge_regression_trained_in_each_fold(monkeypatch):
    monkeypatch.setattr(permutation, "N_REPEATS", 1)
    groups = np.arange(40) % 2
    features = np.random.default_rng(1).normal(size=(40, 5)) + 0.5 * groups[:, None]
    folds, scores = np.random.default_rng(0).permutation(40) % 8, np.empty(40)
    for held in folds == np.arange(8)[:, None]:
        scaled = (features - features[~held].mean(axis=0)) / features[~held].std(axis=0)
        model = Ridge(alpha=0.5 * 35).fit(scaled[~held], groups[~held])
        scores[held] = scaled[held] @ model.coef_
    people = permutation.SpeakerMatrix(values=features, groups=groups, blocks=np.zeros(40))
    auc, _ = permutation.classifier_test(people, np.random.default_rng(0))
    assert auc == pytest.approx(roc_auc_score(groups, scores))


@pytest.mark.parametrize(
    ("blocks", "expected"),
    # 6 choose 3 labellings, or 2 for each of 3 pairs. Two are as extreme: either way round.
    [([0] * 6, 2 / 20), ([0, 1, 2] * 2, 2 / 8)],
)
def test_a_p_value_is_the_share_of_labellings_as_extreme(blocks, expected):
    people = permutation.SpeakerMatrix(
        values=np.arange(6.0)[:, None], groups=np.repeat([0, 1], 3), blocks=np.array(blocks)
    )
    p_value = permutation.difference_test(people, np.random.default_rng(0))
    assert p_value == pytest.approx(expected, abs=0.015)


@given(st.integers(0, 500), st.integers(1, 50))
def test_spread_picks_distinct_indices(count, at_most):
    picked = set(spread(count, at_most))
    assert len(picked) == min(count, at_most)
    assert picked <= set(range(count))


def corpus(folder, groups, suffix=".wav", **columns):
    folder.mkdir()
    names = [f"{n}{suffix}" for n in range(len(groups))]
    for n, (name, group) in enumerate(zip(names, groups, strict=True)):
        write_audio(folder / name, recording(n, hum_hz=0 if group == "healthy" else 50))
    rows = {"path": names, "speaker": range(len(groups)), "task": "ah", "kind": "vowel"}
    pd.DataFrame(rows | {"group": groups} | columns).to_csv(folder / "manifest.csv", index=False)
    return folder


def test_the_command_answers_and_names_what_it_left_out(tmp_path):
    folder = corpus(tmp_path / "c", ["healthy"] * 10 + ["<b>ill"] * 10 + [""], simulated="yes")
    (folder / "3.wav").write_text("no audio")
    out = tmp_path / "out"
    out.mkdir()
    (out / "audit.csv").write_text("mine")
    result = CliRunner().invoke(command, [str(folder), "--target", "Group", "-o", out, "--jobs=1"])
    assert (out / "audit.csv").read_text() == "mine"
    assert "recorded differently" in result.output
    assert "Left out 3.wav" in result.output
    written = json.loads((out / "audit.json").read_text(encoding="utf-8"))
    assert written["confounded"] is True
    assert written["speakers"] == {"<b>ill": 10, "healthy": 10}
    assert written["notes"] == ["Speakers left out for having no group: 1."]
    assert len(json.loads((out / "audit.provenance.json").read_text())["inputs"]) == 1 + 19
    page = (out / "report.html").read_text(encoding="utf-8")
    assert "<b>ill" not in page
    assert all(text in page for text in ("&lt;b&gt;ill", "Simulated data", "3.wav"))


def test_a_clinic_is_compared_with_a_reference_whose_speakers_have_the_same_names(tmp_path):
    clinic = corpus(tmp_path / "clinic", ["ill"] * 8)
    reference = corpus(tmp_path / "reference", ["healthy"] * 8, ".flac")
    verdict = audit_corpus(clinic, against=reference, jobs=1).verdict
    assert verdict.speakers == {"corpus": 8, "reference": 8}
    assert "mains hum" in differing(verdict)
    assert "codec" not in differing(verdict)  # WAV and FLAC hold the same samples


def test_a_speaker_is_one_person_in_any_letter_case(tmp_path):
    folder = corpus(tmp_path / "c", ["healthy", "healthy", "ill"], speaker=["S1", "s1", "s2"])
    assert audit_corpus(folder, target="group", jobs=1).verdict.speakers == {"healthy": 1, "ill": 1}


def test_mistakes_are_refused_before_any_work(tmp_path, monkeypatch):
    folder = corpus(tmp_path / "c", ["healthy", "ill"])
    (tmp_path / "report.html").write_text("mine")
    monkeypatch.setitem(sys.modules, "torch", None)
    for options, message in [
        ({}, "either `target`"),
        ({"against": folder}, "the corpus itself"),
        ({"target": "grop"}, "Did you mean 'group'"),
        ({"target": "group", "out": tmp_path}, "not from an earlier run"),
        ({"target": "group", "wav2vec2": True}, 'pip install "torch>=.*" "transformers>='),
    ]:
        with pytest.raises(SpeechnormsError, match=message):
            audit_corpus(folder, **options)


def test_wav2vec_hears_each_window_alone_and_tells_rooms_apart():
    pytest.importorskip("transformers", reason="needs the torch extra")
    embed = wav2vec.Embedder()
    windows = np.array([noise(WINDOW_S, seed=n) for n in range(16)])
    windows[8:] = signal.lfilter([1], [1, -0.9], windows[8:])
    heard = embed(windows)
    assert embed(windows[:1]) == pytest.approx(heard[:1], abs=1e-3)
    conditions = [replace(speaker(n), sound=heard[[n] * len(speaker(n).sound)]) for n in range(16)]
    assert differing(judged(conditions)) == {"non-speech"}
