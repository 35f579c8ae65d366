import shutil
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import huggingface_hub
import pytest

from speechnorms.analysis.transcribe import RecogniserError, WhisperRecogniser, models
from speechnorms.analysis.transcribe import whisper as module
from speechnorms.analysis.transcribe.batcher import Batcher
from speechnorms.analysis.transcribe.models import model_folder
from tests.analysis.checks.spoken import said, whisper

SENTENCE = "The children are playing in the garden."


def unreachable(*args, **kwargs):
    raise ConnectionError("no network")


def test_a_model_is_converted_once_and_then_needs_no_network(tmp_path, monkeypatch):
    monkeypatch.setenv("SPEECHNORMS_CACHE", str(tmp_path))
    WhisperRecogniser().warm_up()
    monkeypatch.setattr(huggingface_hub, "snapshot_download", unreachable)
    recogniser = WhisperRecogniser(workers=2)
    with ThreadPoolExecutor(2) as pool:
        heard = pool.map(recogniser.transcribe, [said(SENTENCE), 0.01 * said(SENTENCE)], ["en"] * 2)
    assert all("playing in the garden" in text for text in heard)


def test_a_failed_conversion_leaves_nothing_that_looks_like_a_model(tmp_path, monkeypatch):
    def half_convert(source, target):
        target.mkdir()
        raise OSError("disk full")

    monkeypatch.setenv("SPEECHNORMS_CACHE", str(tmp_path))
    monkeypatch.setattr(models, "convert", half_convert)
    with pytest.raises(RecogniserError, match="disk full"):
        WhisperRecogniser().warm_up()
    assert list((tmp_path / "models").iterdir()) == []


def test_a_hub_model_that_is_already_converted_is_used_as_it_is(tmp_path, monkeypatch):
    converted = model_folder(module.LIVE_MODEL)
    monkeypatch.setenv("SPEECHNORMS_CACHE", str(tmp_path))
    monkeypatch.setattr(huggingface_hub, "snapshot_download", lambda *a, **k: str(converted))
    assert "garden" in WhisperRecogniser("someone/ready-made").transcribe(said(SENTENCE), "en")


def test_a_failed_load_is_tried_again_later_but_not_at_once(tmp_path, monkeypatch):
    recogniser = WhisperRecogniser(str(tmp_path))
    with pytest.raises(RecogniserError, match=r"holds no model\.bin"):
        recogniser.warm_up()
    shutil.copytree(model_folder(module.LIVE_MODEL), tmp_path, dirs_exist_ok=True)
    with pytest.raises(RecogniserError):
        recogniser.transcribe(said(SENTENCE), "en")
    later_s = module.time.monotonic() + module.RETRY_AFTER_S
    monkeypatch.setattr(module.time, "monotonic", lambda: later_s)
    assert "garden" in recogniser.transcribe(said(SENTENCE), "en-GB", thorough=True)


def test_an_unknown_language_is_an_error_not_a_transcript():
    with pytest.raises(RecogniserError, match="tlh"):
        whisper().transcribe(said(SENTENCE), "tlh")


def test_speech_supports_its_own_text_and_not_a_commoner_one():
    assert whisper().support(said(SENTENCE), "en", SENTENCE.upper()) > 10
    assert whisper().support(said(SENTENCE), "en", "Thank you very much for watching.") < 1


def test_excerpts_that_share_a_batch_get_their_own_words():
    words = ["garden", "window", "morning", "table"]
    excerpts = [said(f"The {word} is near.").copy() for word in words]
    for excerpt in excerpts:
        excerpt.resize(40_000, refcheck=False)
    with ThreadPoolExecutor(4) as pool:
        heard = list(pool.map(whisper().transcribe_excerpt, excerpts, ["en"] * 4))
    assert heard == [whisper().transcribe_excerpt(excerpt, "en") for excerpt in excerpts]
    assert len(set(heard)) == 4


def test_calls_that_gather_share_one_batch_and_its_failure():
    batches, gate = [], threading.Event()

    def invert(key, numbers):
        batches.append(sorted(numbers))
        gate.wait()
        return [1 / number for number in numbers]

    batcher = Batcher(invert, n_lanes=1)
    with ThreadPoolExecutor(5) as pool:
        first = pool.submit(batcher.run, "a", 1)
        while not batches:
            time.sleep(0.001)
        later = [pool.submit(batcher.run, *call) for call in zip("aabb", (2, 4, 0, 5), strict=True)]
        while sum(map(len, list(batcher._gathered.values()))) < 4:
            time.sleep(0.001)
        gate.set()
    assert sorted(batches) == [[0, 5], [1], [2, 4]]
    assert [future.result() for future in (first, *later[:2])] == [1, 0.5, 0.25]
    assert all(isinstance(future.exception(), ZeroDivisionError) for future in later[2:])
