"""Any acknowledged take can be filed and read, and one that cannot costs only itself."""

import io
from datetime import timedelta

import numpy as np
import pytest
import soundfile
from hypothesis import example, given
from hypothesis import strategies as st
from sqlalchemy import func, select, update

from speechnorms.analysis.features import measure_corpus
from speechnorms.collector.backups import back_up, verify
from speechnorms.collector.export import export_corpus
from speechnorms.collector.limits import MAX_RATE_HZ, MIN_RATE_HZ
from speechnorms.collector.models import Duplicate, Take, now
from speechnorms.collector.rehearsal.speaker import record
from speechnorms.collector.rehearsal.voices import Voice
from speechnorms.collector.runtime import open_study
from speechnorms.collector.store import archive
from speechnorms.collector.store.archive import chunked
from speechnorms.collector.verdicts import backlog
from tests.collector.backups.test_backups import speak
from tests.collector.helpers import begin_visit, eventually, performance
from tests.collector.stored import stored_files


@given(st.integers(MIN_RATE_HZ, MAX_RATE_HZ), st.integers(1, 20_000))
@example(65_537, 1)
@example(191_999, 16_385)
def test_flac_keeps_the_samples_and_the_rate(rate_hz, n_samples):
    pcm = np.random.default_rng(n_samples).bytes(2 * n_samples)
    flac = archive._encode(pcm, rate_hz)
    assert archive.decode(flac) == pcm
    assert soundfile.info(io.BytesIO(flac)).samplerate == rate_hz


def test_a_take_at_an_odd_rate_is_like_any_other(server, study, tmp_path):
    vowel = study.tasks[0]
    for seed, rate_hz in [(0, 95_999), (1, 95_999), (1, 48_000)]:
        chunks = chunked(performance(vowel.prompt, rate_hz, seed)[: 4 * rate_hz], rate_hz)
        record(begin_visit(server.url, study), vowel, chunks, rate_hz, fast=True)
    eventually(lambda: len(stored_files(study)) == 3)
    assert back_up(study.folder, tmp_path / "backup").n_takes == 3
    assert verify(study.folder).faults == {}
    export_corpus(study.folder, tmp_path / "corpus")
    [path] = (tmp_path / "corpus").rglob("*.flac")  # The other two are copies of each other.
    samples, rate_hz = soundfile.read(path)
    assert rate_hz == 95_999
    assert np.abs(samples - performance(vowel.prompt, rate_hz)[: 4 * rate_hz]).max() <= 2**-16
    [f0_hz] = measure_corpus(tmp_path / "corpus", tmp_path / "features.csv")["f0_mean_hz"]
    assert f0_hz == pytest.approx(Voice.random(0).f0_hz, rel=0.02)
    with open_study(study.folder) as (session, _):
        assert session.scalar(select(func.count()).select_from(Duplicate)) == 1


def test_takes_that_cannot_be_read_or_filed_cost_only_themselves(study, tmp_path):
    unreadable = speak(study.folder, "ann")
    (study.data_folder / "audio" / unreadable).unlink()
    (study.data_folder / "audio" / unreadable).mkdir()
    bad_rates = [speak(study.folder, f"bad{n}", filed=False) for n in range(5)]
    blocked = speak(study.folder, "cat", filed=False)
    speak(study.folder, "dan", filed=False)
    with open_study(study.folder) as (session, runtime):
        session.execute(update(Take).where(Take.id.startswith("bad")).values(rate_hz=2_000_000))
        session.commit()
        runtime.storage.put(blocked, b"no FLAC")
        backlog.file_takes(session, runtime.storage)
        assert set(session.scalars(select(Take.id).where(Take.file_sha256 > ""))) == {"ann", "dan"}
        with pytest.raises(archive.DamagedTake, match=f"{unreadable} is unreadable"):
            archive.read_flac(session, runtime.storage, session.get(Take, "ann"))
    faulty = sorted([unreadable, *bad_rates])
    assert sorted(verify(study.folder).faults) == faulty
    assert back_up(study.folder, tmp_path / "backup").damaged == faulty


@pytest.mark.parametrize("is_there", [False, True])
def test_filing_removes_what_a_killed_filing_left(study, is_there):
    with open_study(study.folder) as (_, runtime):
        runtime.storage.put("v1/a.flac" if is_there else "v1/b.flac", b"sound")
        (study.data_folder / "audio/v1/.0123abcd.a.flac").write_bytes(b"sou")
        runtime.storage.put("v1/a.flac", b"sound")
    assert not list(study.data_folder.glob("audio/v1/.*"))


def test_filing_gives_way_to_a_crowd_but_not_for_long(study):
    for name in ("recent", "older"):
        speak(study.folder, name, filed=False)
    with open_study(study.folder) as (session, runtime):
        session.execute(update(Take).values(finished_at=now()))
        earlier = now() - timedelta(minutes=6)
        session.execute(update(Take).filter_by(id="older").values(finished_at=earlier))
        session.commit()
        backlog.file_takes(session, runtime.storage, must_yield=lambda: True)
        assert list(session.scalars(select(Take.id).where(*backlog.UNFILED))) == ["recent"]


def test_an_unfiled_take_is_read_from_its_chunks_or_from_the_file_that_replaced_them(study):
    speak(study.folder, "ann", filed=False)
    with open_study(study.folder) as (session, runtime):
        take = session.get(Take, "ann")
        session.expunge(take)  # It goes on saying that it is unfiled.
        pcm = b"".join(archive.read_chunks(session, take.id, 0, take.n_chunks))
        before = archive.read_samples(session, runtime.storage, take)
        backlog.file_takes(session, runtime.storage)
        assert not archive.read_chunks(session, take.id, 0, take.n_chunks)
        after = archive.read_samples(session, runtime.storage, take)
    for samples in (before, after):
        assert samples.dtype == np.float32
        assert np.array_equal(32768 * samples, np.frombuffer(pcm, "<i2"))
