"""Measuring finished visits in spare time, and who gets the values."""

import shutil
from datetime import timedelta

import pandas as pd
import pytest
from sqlalchemy import select, update
from threadpoolctl import threadpool_limits

from speechnorms.analysis.features import measure_corpus
from speechnorms.analysis.jobs import executor
from speechnorms.analysis.jobs.cache import EXPORTED, pack
from speechnorms.collector.export import export_corpus
from speechnorms.collector.models import Measurement, Speaker, Take, Visit, now
from speechnorms.collector.results import measuring
from speechnorms.collector.retraction import retract_measurements
from speechnorms.collector.runtime import open_study
from speechnorms.collector.serving import memory
from speechnorms.collector.serving.background import NO_MEASURE, BackgroundJobs
from speechnorms.collector.serving.server import Server
from speechnorms.collector.web import create_app
from speechnorms.collector.withdrawal import withdraw
from tests.collector.filled_study import fill
from tests.collector.helpers import eventually
from tests.collector.results.test_background_results import holders, only_vowel, visit, vowel
from tests.collector.stored import all_stored
from tests.collector.web.test_results import signed_in


def packed_by_speaker(session):
    session.rollback()
    rows = select(Visit.speaker_pseudonym, Measurement.packed).select_from(Measurement)
    return dict(session.execute(rows.join(Take).join(Visit)).all())


def test_measure_reuses_what_the_server_measured_of_those_who_stay(
    study, whisper, tmp_path, monkeypatch
):
    study = only_vowel(study)
    monkeypatch.delenv(NO_MEASURE)
    monkeypatch.setattr(executor, "in_workers", lambda f, jobs, _: ((k, f(j)) for k, j in jobs))
    corpus, elsewhere = tmp_path / "corpus", tmp_path / "elsewhere"
    with Server(study.folder, port=0, recogniser=whisper, measure=False) as server:
        first, second = (visit(server, study, vowel(study, seed)) for seed in (0, 2))
        assert "in advance: 0 of 2" in signed_in(server.app).get("/dashboard/norms").text
    with (
        open_study(study.folder) as (session, _),
        Server(study.folder, port=0, recogniser=whisper) as server,
    ):
        packed = eventually(lambda: packed_by_speaker(session))
        assert "in advance: 2 of 2" in signed_in(server.app).get("/dashboard/norms").text
    assert not holders(study.data_folder / "work", first)

    shutil.copytree(export_corpus(study.folder, corpus).manifest.parent, elsewhere)
    assert {path.stat().st_nlink for path in corpus.rglob("*.flac")} == {1}
    assert str(tmp_path).encode() not in (corpus / EXPORTED).read_bytes()
    reused = measure_corpus(elsewhere, tmp_path / "out" / "f.csv")
    (elsewhere / EXPORTED).write_text("damaged")
    with threadpool_limits(1):  # A worker has one thread, and more would round differently.
        afresh = measure_corpus(elsewhere)
    assert (reused.attrs["n_reused"], afresh.attrs["n_reused"]) == (2, 0)
    pd.testing.assert_frame_equal(reused, afresh, check_exact=True)

    assert packed[first][:50] in all_stored(study)
    withdraw(study.folder, first, yes=True)
    assert packed[first][:50] not in all_stored(study)
    export_corpus(study.folder, corpus)
    assert not holders(corpus, first)
    assert len(pack(corpus / EXPORTED)) == 1
    withdraw(study.folder, second, yes=True)
    export_corpus(study.folder, corpus)
    assert not (corpus / EXPORTED).exists()


@pytest.mark.both_modes
def test_a_visit_is_owed_until_it_is_measured_and_a_failure_is_tried_at_the_next_start(
    study, place
):
    session, started_at = place[0], now()
    fill(session, study, 6)
    ids = session.scalars(select(Visit.id).order_by(Visit.position)).all()
    unfinished, measured, failed, held, simulated, patient = ids
    session.execute(update(Visit).filter_by(id=held).values(decision="held"))
    for visit_id, column in ((simulated, "simulated"), (patient, "is_patient")):
        session.execute(
            update(Speaker).filter_by(pseudonym=f"s{visit_id[1:]}").values({column: True})
        )

    def owed(started_at=started_at):
        return list(measuring.owed_visits(session, started_at, limit=9))

    assert owed() == [measured, failed]
    session.execute(update(Take).values(opened_at=now() - timedelta(hours=1)))
    assert owed() == [unfinished, measured, failed]

    good = measuring.usable_takes(session, [unfinished, measured])
    every_take = dict.fromkeys(session.scalars(select(Take.id)), b"values")
    measuring.store(session, measuring.method_of(None), every_take, complete=good)
    assert (owed(), owed(started_at=now())) == ([], [failed])
    # The quick study has four tasks. One visit stopped after the first, and one lacks the second.
    share = measuring.MeasuredShare(n_takes=1 + 3 + 4, n_measured=1 + 3, n_failed=4)
    assert measuring.measured_share(session) == share

    measuring.store(session, "an earlier release", every_take, complete=every_take)
    assert (owed(), owed(started_at=now())) == ([], [unfinished, measured, failed])
    session.execute(update(Visit).filter_by(id=failed).values(decision="rejected"))
    retract_measurements(session)
    assert set(session.scalars(select(Measurement.take_id))) == set(good)


@pytest.mark.parametrize(("limit", "measures"), [("2147483648\n", False), ("max\n", True)])
def test_a_server_with_little_memory_does_not_measure(study, monkeypatch, limit, measures):
    (study.folder / "memory.max").write_text(limit)
    monkeypatch.setattr(memory, "_LIMITS", [study.folder / "memory.max"])
    monkeypatch.delenv(NO_MEASURE)
    assert BackgroundJobs(create_app(study.folder))._measures == measures
