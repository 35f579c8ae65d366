"""The networks, on corpora whose groups differ in a way that was built in."""

import json
import shutil
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st

import speechnorms as sn
from speechnorms.analysis.detection.networks import application, encoders, preparation, segments
from speechnorms.analysis.detection.networks.archive import Disease, Layout, UnitSize
from speechnorms.analysis.detection.networks.segments import Segmented, cut
from speechnorms.analysis.detection.networks.voting import SHARES, best_share, label_metrics, voted
from speechnorms.analysis.jobs import executor
from speechnorms.analysis.transcribe.transcript import DEFAULT_MODEL, Transcript, TranscriptResult
from speechnorms.collector.cli import main
from tests import signals

QUICK = {"folds": 2, "epochs": 2, "jobs": 1}


@pytest.fixture(autouse=True)
def _without_workers(monkeypatch):
    """Starting three pools for each run would take longer than all the rest."""
    monkeypatch.setattr(
        executor, "in_workers", lambda function, jobs, _: ((k, function(job)) for k, job in jobs)
    )


@pytest.fixture(scope="module")
def torch():
    pytest.importorskip("transformers", reason="needs the torch extra")
    import torch

    n_threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield torch
    torch.set_num_threads(n_threads)


def save_encoder(torch, folder, seed):
    from transformers import Wav2Vec2Config, Wav2Vec2Model

    torch.manual_seed(seed)
    sizes = {"hidden_size": 32, "intermediate_size": 32, "num_attention_heads": 2}
    config = Wav2Vec2Config(conv_dim=[8] * 7, num_hidden_layers=2, **sizes)
    Wav2Vec2Model(config).save_pretrained(folder)
    return folder


@pytest.fixture(scope="module")
def encoder(torch, tmp_path_factory):
    return save_encoder(torch, tmp_path_factory.mktemp("encoder"), 0)


@pytest.fixture(scope="module")
def vowels(tmp_path_factory):
    """Twelve speakers, every second one with a deep tremor."""
    folder, rows = tmp_path_factory.mktemp("tremor"), []
    for n in range(12):
        samples = signals.vowel(1.5, f0_hz=120 + n, jitter_pct=0.4, hnr_db=25, seed=n)
        samples *= 1 + n % 2 * 0.7 * np.sin(2 * np.pi * 6 * np.arange(len(samples)) / 16_000)
        samples = np.pad(samples, 4000)
        signals.write_audio(folder / f"{n}.wav", samples + signals.noise(2, rms=3e-4, seed=n))
        rows.append((f"{n}.wav", f"s{n:02}", "vowel_a", ("control", "tremor")[n % 2]))
    manifest = pd.DataFrame(rows, columns=["path", "speaker", "task", "group"])
    manifest.assign(kind="vowel").to_csv(folder / "manifest.csv", index=False)
    return folder


def rows_of(folder):
    rows = pd.read_csv(folder / "manifest.csv")
    return rows.assign(path=[str(folder / path) for path in rows["path"]])


def talks(n_speakers, seed):
    """Every second speaker says "thing" where the others name an animal."""
    rng, rows = np.random.default_rng(seed), []
    for n in range(n_speakers):
        nouns = ["thing"] if n % 2 else ["dog", "horse", "cat"]
        said = [
            f"The {rng.choice(nouns)} {rng.choice(['runs', 'sat down', 'is over there'])}."
            for _ in range(rng.integers(4, 9))
        ]
        rows.append((f"{seed}-{n:02}", ("control", "vague")[n % 2], " ".join(said)))
    table = pd.DataFrame(rows, columns=["speaker", "group", "transcript"])
    return table.assign(task="talk", kind="spontaneous")


@given(st.lists(st.floats(0, 1), min_size=1, max_size=30), st.sampled_from(SHARES))
def test_a_score_is_over_a_half_exactly_when_more_than_the_share_vote(scores, share):
    n_votes = sum(each > 0.5 for each in scores)
    assert (voted(np.array(scores), share) > 0.5) == (
        10 * n_votes > round(10 * share) * len(scores)
    )


def test_the_share_is_lowered_for_a_sign_that_shows_in_few_segments():
    patient, control = np.array([0.9] * 3 + [0.1] * 7), np.array([0.9] + [0.1] * 9)
    assert best_share([patient, control], np.array([1, 0])) == 0.2
    assert best_share([np.ones(4), np.zeros(4)], np.array([1, 0])) == 0.5


def test_a_speaker_with_many_segments_weighs_as_one():
    scores = [np.array([0.9, 0.1] * 50), np.array([0.9]), np.array([0.1])]
    # There are 0.5 true positives, 0.5 false negatives, 1 false positive and 1 true negative.
    expected = {"accuracy": 1.5 / 3, "precision": 0.5 / 1.5, "recall": 0.5, "f1": 0.4}
    assert label_metrics(scores, np.array([1, 0, 0])) == pytest.approx(expected)
    assert label_metrics([np.zeros(1)] * 2, np.array([1, 0]))["precision"] is None


@given(st.integers(0, 2000))
def test_segments_last_five_seconds_and_leave_no_frame_out(n_frames):
    pieces = cut(np.arange(n_frames)[:, None], frame_rate_hz=50)
    assert {len(each) for each in pieces} <= {250}
    heard = {int(frame) for each in pieces for frame in each[:, 0]}
    assert heard == (set(range(n_frames)) if n_frames >= 50 else set())


def test_only_prompts_and_the_verbalizer_learn_and_each_disease_has_its_own_answer(torch):
    from speechnorms.analysis.detection.networks import training, unit_model

    def case(n):  # Long units mark the first disease, and short ones the second.
        disease, is_positive = n // 2 % 2, bool(n % 2)
        units = rng.integers(20, size=250).repeat(7 if disease != is_positive else 4)[:250]
        frames = (sounds[units] + rng.normal(0, 1e-3, (250, 128))).round(1)
        speech = Segmented(segments=[frames], language="en", takes=frozenset(), speaker=str(n))
        return training.Case(speech, disease, is_positive)

    size, sides = UnitSize(width=32, depth=2), ("control", "patient")
    diseases = [Disease(name=name, sides=sides, tasks=[], languages=["en"]) for name in "ab"]
    layout = Layout(model="prompt", width=128, unit_size=size, diseases=diseases)
    with training.seeded(0) as rng:
        sounds = rng.integers(-3, 4, (20, 128))
        cases = [case(n) for n in range(48)]
        frozen = unit_model.pretrained([c.speech.segments[0] for c in cases], rng, size, epochs=1)
        torch.manual_seed(1)
        before = {k: v.clone() for k, v in training.build(layout, frozen).state_dict().items()}
    fitted = training.fit_network(cases[:32], layout, frozen, epochs=4, seed=1)
    moved = {k: (v - before[k]).abs() for k, v in fitted.network.state_dict().items()}
    changed = {name.split(".")[0] for name, each in moved.items() if each.any()}
    assert changed == {"disease_prompts", "language_prompts", "class_prompts", "verbalizer"}
    # The prompts at the input and in both blocks all have an effect.
    assert (moved["disease_prompts"].amax(dim=(0, 2, 3)) > 1e-3).tolist() == [True] * 3
    scores = np.concatenate(fitted.scores(cases[32:]))
    assert list(scores > 0.5) == [each.is_positive for each in cases[32:]]
    # Padding moves no score, so it does not matter who else is scored.
    assert fitted.scores(cases[33:34])[0] == pytest.approx(scores[1], abs=1e-5)


def test_the_crnn_hears_a_tremor_and_its_saved_model_scores_as_it_was_tested(
    torch, vowels, tmp_path
):
    rows = pd.concat([rows_of(vowels)] * 2, ignore_index=True)
    for n in range(12, 24):  # These are other takes, since a copy would be kept out of training.
        samples = sn.read_audio(rows["path"][n]).samples
        rows.loc[n, ["path", "speaker"]] = str(tmp_path / f"{n}.wav"), f"s{n}"
        signals.write_audio(tmp_path / f"{n}.wav", samples + signals.noise(2, rms=1e-3, seed=n))
    rows["site"] = np.repeat(["a", "b"], 12)
    found = sn.classify(rows, "group", model="crnn", holdout="site=b", epochs=2, jobs=1)
    assert (found.metrics["auc"], found.metrics["parameters"]["trained_share"]) == (1, 1)
    sn.write_detection(found, tmp_path / "run")
    page = (tmp_path / "run/report.html").read_text(encoding="utf-8")
    assert page.index(found.metrics["audit"]["answer"]) < page.index("unseen speakers")

    rows.loc[0, "language"], rows.loc[1, "task"] = "de", "other"
    applied = sn.predict(rows, tmp_path / "run").predictions
    assert list(applied["score"][12:]) == pytest.approx(list(found.predictions["score"]), abs=1e-5)
    assert list(applied["in_training"]) == [True] * 12 + [False] * 12
    assert applied["predicted"][:2].isna().all()
    assert "language de" in applied["note"][0]
    assert "model's tasks" in applied["note"][1]


def test_the_prompt_model_from_pretraining_to_prediction(
    torch, vowels, encoder, tmp_path, monkeypatch
):
    def run(*arguments, fails=False):
        result = CliRunner().invoke(main, [str(each) for each in arguments])
        assert bool(result.exit_code) == fails, result.output
        return result.output

    monkeypatch.chdir(tmp_path)
    small = ("--width", 32, "--depth", 1, "--epochs", 1, "--jobs", 1)
    assert "11 speakers" in run("pretrain", vowels, "-o", "units", "--encoder", encoder, *small)
    options = ("--target", "group", "--model", "prompt", "--folds", 2, "--epochs", 1, "--jobs", 1)
    with monkeypatch.context() as patch:  # Every take is in the cache by now.
        patch.setattr(segments, "_own_speech", None)
        refusal = run("classify", vowels, *options, "--unit-model", "units", "-o", "x", fails=True)
    assert "pretrained on 11 of the 12 speakers" in refusal

    rows_of(vowels).to_csv("again.csv", index=False)
    both = (vowels, "again.csv", "--diseases", "one,two", "--encoder", encoder)
    assert "kept out of training" in run("classify", *both, *options, "-o", "run")
    metrics = json.loads((tmp_path / "run/metrics.json").read_text())
    assert [each["n_speakers"] for each in metrics["corpora"]] == [12, 12]
    # Two diseases, a language and two classes have two vectors of 64 in three places.
    assert metrics["parameters"]["trained"] == 5 * 2 * 64 * 3 + 2 * (108 + 1)
    assert sn.mcnemar("run", "run").n_speakers == 24

    apply = ("predict", vowels, "--model", "run", "-o", "p.csv")
    assert "one, two" in run(*apply, fails=True)
    other = save_encoder(torch, tmp_path / "other", 1)
    assert "other weights" in run(*apply, "--disease", "two", "--encoder", other, fails=True)
    run(*apply, "--disease", "two", "--encoder", shutil.copytree(encoder, "moved"))
    assert pd.read_csv("p.csv")["score"].between(0, 1).sum() == 12


def test_a_tested_speaker_s_namesake_or_copy_is_never_trained_on(torch):
    from speechnorms.analysis.detection import network_classification as steps
    from speechnorms.analysis.detection.networks.training import Case

    def case(name, take, n):
        speech = Segmented(segments=[], language="en", takes=frozenset([take]), speaker=name)
        return Case(speech, n // 8, bool(n % 2))

    cases = [case(f"s{n}", f"take {n}", n) for n in range(14)]
    cases += [case("S0", "take 14", 14), case("s15", "take 1", 15)]
    splits = [[(np.arange(2, 8), np.arange(2))], []]
    trained, tested = steps.joined_fold([cases[:8], cases[8:]], splits, 0)
    assert (trained, tested) == (cases[2:14], cases[:2])


def test_a_word_model_transcribes_audio_as_its_training_takes_were(monkeypatch, tmp_path):
    def recognise(corpus, said, *_caches, model, **_options):
        text = "The dog sat down there."
        heard = Transcript(text=text, source=model or DEFAULT_MODEL)
        return [TranscriptResult(transcript=heard) for _ in said]

    monkeypatch.setattr(segments, "recognise", recognise)
    corpus = sn.read_corpus(talks(2, seed=0))
    layout = SimpleNamespace(model="lstm", diseases=[SimpleNamespace(tasks=["talk"])])
    saved = SimpleNamespace(layout=layout, encoder=None, recognisers=["openai/whisper-small"])
    _, speech = application.speech_for(corpus, saved, 0, None, tmp_path)
    assert speech.recognisers == ["openai/whisper-small"]


@pytest.mark.parametrize("model", ["lstm", "cnn"])
def test_word_models_learn_the_words_and_utterances_vote(model, torch, tmp_path):
    table = talks(12, seed=0)
    found = sn.classify(table, "group", model=model, **QUICK)
    assert (found.metrics["auc"], found.metrics["audit"]) == (1, None)
    assert list(found.predictions["n_segments"]) == list(table["transcript"].str.count(r"\."))
    sn.write_detection(found, tmp_path)
    new = talks(4, seed=1)
    assert list(sn.predict(new, tmp_path).predictions["predicted"]) == list(new["group"])
    alone = pd.concat([new[:1], new[1:2].assign(transcript="Word " * 40 + ". Yes.")])
    scores = [sn.predict(each, found).predictions["score"][0] for each in (alone, new[:1])]
    assert scores[0] == pytest.approx(scores[1], abs=1e-5)
    brief = sn.predict(new[:2].assign(transcript=["Yes.", "The dog sat down there."]), found)
    assert list(brief.predictions["note"]) == ["there are fewer than 5 words", ""]

    (tmp_path / "model.safetensors").write_bytes(found.model.to_bytes()[:-9])
    with pytest.raises(sn.SpeechnormsError, match="damaged"):
        sn.predict(new, tmp_path)


@pytest.fixture
def _plain_words(torch, monkeypatch):
    monkeypatch.setattr(encoders.WordEncoder, "__call__", lambda _, words: np.ones((len(words), 8)))


@pytest.mark.usefixtures("_plain_words")
def test_a_speaker_who_left_is_in_no_file_of_the_cache_and_a_note_gives_the_true_reason(tmp_path):
    def names_first_speaker():
        return any(b"0-00" in file.read_bytes() for file in cache.iterdir())

    table, manifest, cache = talks(12, seed=0), tmp_path / "manifest.csv", tmp_path / "cache"
    table.to_csv(manifest, index=False)
    found = sn.classify(manifest, "group", model="cnn", cache=cache, **QUICK)
    assert names_first_speaker()
    table.assign(language=["en", "NA", "de"] + ["en"] * 9)[1:].to_csv(manifest, index=False)
    notes = sn.predict(manifest, found, cache=cache).predictions["note"]
    assert not names_first_speaker()
    assert list(notes[:2]) == ["", "measured in English only, and the language is de"]


def test_two_data_frames_do_not_share_a_cache(tmp_path):
    corpora = [sn.read_corpus(talks(2, seed)) for seed in (0, 1)]
    assert len(set(segments.cache_tables(corpora, tmp_path))) == 2


@pytest.mark.usefixtures("_plain_words")
def test_the_baseline_pools_many_tasks_and_uneven_languages_get_a_note(monkeypatch):
    monkeypatch.setattr(preparation, "MAX_FEATURES", 1)
    table = talks(12, seed=0).assign(language=["de", "en"] + ["en", "de"] * 5)
    table = pd.concat([table, table.assign(task="again")])
    found = sn.classify(table, "group", model="cnn", encoder="any", **QUICK)
    assert "word_count" in found.metrics["logistic"]["features"]
    assert any("differ in language" in note for note in found.metrics["notes"])


@pytest.mark.usefixtures("_plain_words")
def test_a_task_or_language_of_one_group_cannot_give_it_away():
    table = talks(12, seed=0)
    extra = table[1::2].assign(task="extra")
    found = sn.classify(pd.concat([table, extra]), "group", model="cnn", **QUICK)
    assert found.metrics["n_segments"] == table["transcript"].str.count(r"\.").sum()
    assert not any("language" in note for note in found.metrics["notes"])
    with pytest.raises(sn.SpeechnormsError, match="no task that half of each group did"):
        sn.classify(pd.concat([table[::2], extra]), "group", model="cnn")
    with pytest.raises(sn.SpeechnormsError, match="the other group lacks their language: 12"):
        sn.classify(table.assign(language=["en", "de"] * 6), "group", model="cnn", encoder="any")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": "crnn", "select": 3}, "does not use `select`"),
        ({"model": "crnn", "encoder": "x"}, "only for these models: prompt, lstm, cnn"),
        ({"table": "."}, "Only these models read a corpus"),
        ({"epochs": 3}, "`epochs` is only for"),
        ({"model": "crnn", "target": "score"}, "holds a score"),
        ({"model": "crnn", "target": "grop"}, "Did you mean 'group'"),
        ({"model": "crnn", "diseases": ["a", "b"]}, "Give 1 different names"),
        ({"model": "prompt", "unit_model": "."}, "no unit model"),
        ({"model": "lstm", "table": [talks(12, 0)] * 2}, "takes several"),
    ],
)
def test_mistakes_are_refused_before_any_work(options, message, torch):
    table = talks(12, seed=0).assign(score=range(12))
    with pytest.raises(sn.SpeechnormsError, match=message):
        sn.classify(**{"table": table, "target": "group"} | options)


@pytest.mark.parametrize("kind", ["reading", "vowel"])
def test_bursts_of_noise_are_no_speech_to_label(kind, tmp_path):
    samples = signals.noise(6, rms=0.1) * np.tile(np.repeat([0.01, 1], 16_000), 3)
    signals.write_audio(tmp_path / "waves.wav", samples)
    row = {"path": str(tmp_path / "waves.wav"), "speaker": "s", "task": "t", "kind": kind}
    with pytest.raises(sn.SpeechnormsError, match=r"waves\.wav.*no (voice was heard|speech)"):
        segments.segment_corpus(sn.read_corpus(pd.DataFrame([row])), encoders.MelEncoder(), None, 1)
