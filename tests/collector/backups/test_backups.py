import shutil
import sqlite3
import stat
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest
from click.testing import CliRunner
from sqlalchemy import select

from speechnorms.analysis.errors import SpeechnormsError
from speechnorms.collector.backups import back_up, restore, rows, verify
from speechnorms.collector.backups.recordings import Recordings
from speechnorms.collector.cli import main
from speechnorms.collector.models import (
    Base,
    Chunk,
    ExportRecord,
    Fingerprint,
    Mark,
    Speaker,
    Take,
    Visit,
    now,
)
from speechnorms.collector.rehearsal.crowd import rehearse
from speechnorms.collector.runtime import open_study
from speechnorms.collector.serving.server import Server
from speechnorms.collector.store import archive
from speechnorms.collector.store.archive import pcm_sha256
from speechnorms.collector.store.environment import VARIABLES
from speechnorms.collector.store.s3 import S3Storage
from speechnorms.collector.store.storage import DiskStorage
from speechnorms.collector.study import StudyError, create_study, load_study
from speechnorms.collector.verdicts import backlog
from speechnorms.collector.withdrawal import link_key, speaker_of_key, withdraw
from tests.collector.helpers import edit
from tests.collector.questionnaire import CALM, with_questionnaire
from tests.collector.stored import everything
from tests.servers import shared_environ

MODES = ["local", "shared"]
both_modes = pytest.mark.parametrize("folder", MODES, indirect=True)


@pytest.fixture
def place(request, monkeypatch, tmp_path):
    """Points the environment at a new, empty place for a study, and gives its folder."""

    def point(name, mode, secret=None):
        for variable in VARIABLES:
            monkeypatch.delenv(variable, raising=False)
        if mode == "shared":
            postgres, s3 = map(request.getfixturevalue, ["postgres_server", "s3_server"])
            environ = shared_environ(tmp_path / name, postgres.new_database(), s3)
            for variable, value in environ.items():
                monkeypatch.setenv(variable, value)
            if secret:
                monkeypatch.setenv("SPEECHNORMS_SECRET", secret)
        return tmp_path / name

    return point


@pytest.fixture
def folder(request, place):
    return create_study(place("study", getattr(request, "param", "local")), template="quick").folder


@pytest.fixture
def backup(tmp_path):
    return tmp_path / "backup"


def sound(name):
    return np.random.default_rng(list(name.encode())).bytes(4000)


def speak(folder, name, *, filed=True):
    """Speaker `s<name>`, with visit `v<name>` and one take, `<name>`. Gives the take's key."""
    with open_study(folder) as (session, runtime):
        visit = Visit(
            id=f"v{name}",
            speaker=Speaker(pseudonym=f"s{name}", simulated=False),
            browser="Firefox",
            consent_digest=runtime.study.consent_digest,
            answers={"town": f"town of {name}"},
            recruiter="link",
        )
        take = Take(
            id=name,
            visit=visit,
            stimulus_digest=runtime.study.tasks[0].stimulus,
            rate_hz=16_000,
            capture={},
            finished_at=now(),
            n_chunks=1,
            pcm_sha256=pcm_sha256([sound(name)]),
        )
        session.add(take)
        session.flush()
        session.add(Chunk(take_id=name, number=0, pcm=sound(name)))
        session.commit()
        if filed:
            archive.file_take(session, runtime.storage, take)
        return take.storage_key


def leave(folder, name):
    withdraw(folder, f"s{name}", yes=True)


def spoil(folder, key, content=None):
    with open_study(folder) as (_, runtime):
        runtime.storage.erase(key.partition("/")[0])
        if content:
            runtime.storage.put(key, content)


def sounds(folder):
    with open_study(folder) as (session, runtime):
        takes = session.scalars(select(Take)).all()
        return {t.id: archive.decode(archive.read_flac(session, runtime.storage, t)) for t in takes}


def all_rows(folder):
    with open_study(folder) as (session, _):
        tables = [
            t for t in Base.metadata.sorted_tables if t.name not in ("deployment", "restores")
        ]
        return {t.name: sorted(map(repr, session.execute(select(t)))) for t in tables}


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and path.name != "lock")
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def run(*arguments, status=0):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.output


def test_a_study_moves_to_postgresql_and_s3_and_back(folder, place, tmp_path):
    speak(folder, "ann")
    speak(folder, "bob", filed=False)
    with open_study(folder) as (session, runtime):
        session.add_all([ExportRecord(place="first"), entry := Fingerprint(take_id="ann")])
        session.flush()
        session.add(Mark(key=2**31 - 1, fingerprint_id=entry.id, step=7))
        session.commit()
        secret = runtime.secret
    settings = {k: v for k, v in contents(folder).items() if not k.startswith("data/")}
    for number, mode in enumerate(["shared", "shared", "local", "local"], 2):
        before, backup = all_rows(folder), tmp_path / f"backup{number}"
        assert "Files copied now: 1." in run("backup", folder, "-o", backup)
        folder = place(f"study{number}", mode, secret)
        assert "Takes: 2." in run("restore", backup, folder)
        assert all_rows(folder) == before
        assert sounds(folder) == {"ann": sound("ann"), "bob": sound("bob")}
        assert settings.items() <= contents(folder).items()
        with open_study(folder) as (session, runtime):
            speaker = speaker_of_key(session, runtime.secret, link_key(secret, "vann"))
            assert speaker.pseudonym == "sann"
            session.add(record := ExportRecord(place="later"))
            session.commit()
            assert record.id == number


@both_modes
def test_a_second_run_copies_what_is_new_and_erases_who_withdrew(folder, backup):
    keys = [speak(folder, "ann"), speak(folder, "cat")]
    speak(folder, "bob", filed=False)
    (folder / "corpus").mkdir()
    (folder / "corpus" / "manifest.csv").write_text("town of ann")
    back_up(folder, backup)
    traces = [
        b"town of ann",
        b"town of bob",
        sound("bob")[:50],
        contents(backup)[f"audio/{keys[0]}"],
    ]
    assert all(trace in b"".join(contents(backup).values()) for trace in traces)

    (backup / "unfinished.sqlite").write_bytes(b"town of ann, left by a crash")
    leave(folder, "ann")
    leave(folder, "bob")
    speak(folder, "dan")
    done = back_up(folder, backup)
    assert (done.n_takes, done.n_files_copied) == (2, 1)
    assert not any(trace in b"".join(contents(backup).values()) for trace in traces)
    assert "whole: 2 of 2" in run("verify", backup)


@both_modes
def test_a_speaker_who_withdraws_during_a_backup_is_not_in_it(folder, backup, monkeypatch):
    speak(folder, "ann")
    copy = Recordings.copy

    def leave_then_copy(*arguments):
        leave(folder, "ann")
        return copy(*arguments)

    monkeypatch.setattr(Recordings, "copy", leave_then_copy)
    done = back_up(folder, backup)
    assert (done.n_takes, done.damaged) == (0, [])
    assert b"town of ann" not in b"".join(contents(backup).values())


@pytest.mark.parametrize("step", [(DiskStorage, "get"), (Path, "replace"), (DiskStorage, "erase")])
def test_a_backup_that_breaks_off_leaves_a_whole_one(folder, backup, monkeypatch, step):
    speak(folder, "ann")
    speak(folder, "bob")
    back_up(folder, backup)
    leave(folder, "ann")
    speak(folder, "cat")
    real = getattr(*step)

    def interrupted(self, target, *rest):
        if step[0] is DiskStorage or Path(target).name == "database.sqlite":
            raise KeyboardInterrupt
        return real(self, target, *rest)

    with monkeypatch.context() as patch:
        patch.setattr(*step, interrupted)
        with pytest.raises(KeyboardInterrupt):
            back_up(folder, backup)
    found = verify(backup)
    assert (found.n_takes, found.faults) == (2, {})
    back_up(folder, backup)
    assert {path.stem for path in backup.rglob("*.flac")} == {"bob", "cat"}


def test_a_wiped_or_older_study_cannot_replace_its_backup(folder, backup, tmp_path):
    speak(folder, "ann")
    back_up(folder, tmp_path / "old")
    leave(folder, "ann")
    speak(folder, "bob")
    back_up(folder, backup)
    before = contents(backup)
    restore(tmp_path / "old", tmp_path / "older")
    shutil.rmtree(folder / "data")
    for study in (folder, tmp_path / "older"):
        assert "takes: 1, withdrawals: 1" in run("backup", study, "-o", backup, status=1)
    assert contents(backup) == before
    restore(backup, tmp_path / "restored")
    assert back_up(tmp_path / "restored", backup).n_takes == 1


def test_a_lost_secret_does_not_replace_the_backup_s(folder, backup):
    back_up(folder, backup)
    before = contents(backup)
    (folder / "data/secret").unlink()
    assert "secret is missing" in run("backup", folder, "-o", backup, status=1)
    (folder / "data/secret").write_text("another")
    assert "another secret" in run("backup", folder, "-o", backup, status=1)
    assert contents(backup) == before
    shutil.copy(backup / "secret", folder / "data")
    back_up(folder, backup)


def test_every_file_that_the_study_reads_is_backed_up(folder, backup, tmp_path):
    example = (folder / "examples/vowel.mp3").read_bytes()
    (folder / "examples/vowel.mp3").rename(folder / "examples/e\N{COMBINING ACUTE ACCENT}.mp3")
    edit(folder / "study.toml", "vowel.mp3", "\N{LATIN SMALL LETTER E WITH ACUTE}.mp3")
    back_up(folder, backup)
    restore(backup, tmp_path / "new")
    assert load_study(tmp_path / "new").tasks[0].items[0].example.content == example
    (tmp_path / "far.mp3").write_bytes(b"far away")
    edit(folder / "study.toml", "examples/\N{LATIN SMALL LETTER E WITH ACUTE}", "../far")
    assert back_up(folder, backup).outside["../far.mp3"].read_bytes() == b"far away"
    elsewhere = tmp_path / "another machine/study"
    with pytest.raises(SpeechnormsError, match=r"(?s)far\.mp3.*outside.*`restore` again"):
        restore(backup, elsewhere)
    edit(elsewhere / "study.toml", "../far", "examples/\N{LATIN SMALL LETTER E WITH ACUTE}")
    assert restore(backup, elsewhere).kept == ["study.toml"]


def test_an_unreadable_file_costs_only_itself_but_an_outage_stops_the_run(
    folder, backup, monkeypatch
):
    key = speak(folder, "ann")
    speak(folder, "bob")
    (folder / "data/audio" / key).unlink()
    (folder / "data/audio" / key).mkdir()
    done = back_up(folder, backup)
    assert (done.n_takes, done.damaged) == (1, [key])
    assert verify(folder).faults[key].startswith("unreadable")

    def down(_):
        raise OSError("The storage is down.")

    monkeypatch.setattr(DiskStorage, "check", down)
    for command in (lambda: back_up(folder, backup), lambda: verify(folder)):
        with pytest.raises(OSError, match="is down"):
            command()


@pytest.mark.parametrize("step", [(DiskStorage, "get"), (Recordings, "faults"), (rows, "load")])
def test_a_restore_that_breaks_off_leaves_no_study_and_can_be_repeated(
    folder, backup, tmp_path, monkeypatch, step
):
    speak(folder, "ann")
    back_up(folder, backup)

    def interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(*step, interrupt)
        with pytest.raises(KeyboardInterrupt):
            restore(backup, tmp_path / "new")
    assert "has no study.toml" in run("verify", tmp_path / "new", status=1)
    restore(backup, tmp_path / "new")
    assert sounds(tmp_path / "new") == {"ann": sound("ann")}


def test_damage_in_the_study_never_reaches_the_backup(folder, backup):
    keys = [speak(folder, "ann"), speak(folder, "bob", filed=False)]
    back_up(folder, backup)
    with open_study(folder) as (session, runtime):
        backlog.file_takes(session, runtime.storage)
    keys += [speak(folder, "cat"), speak(folder, "dan")]
    for key in keys[:3]:
        spoil(folder, key, b"noise")
    assert "damaged: vcat/cat.flac" in run("backup", folder, "-o", backup, status=1)
    found = verify(backup)
    assert (found.n_takes, found.faults) == (4, {"vcat/cat.flac": "missing"})


@both_modes
def test_verify_names_each_fault_and_mends_what_is_missing(folder, backup):
    lost, damaged, _ = (speak(folder, name) for name in ("ann", "bob", "cat"))
    in_chunks, _ = (speak(folder, name, filed=False) for name in ("dan", "eve"))
    back_up(folder, backup)
    with open_study(folder) as (session, runtime):
        runtime.storage.put("vnobody/x.flac", b"stray")
        assert "belongs to no take: vnobody/x.flac" in run("verify", folder)
        session.get(Chunk, ("dan", 0)).pcm = sound("other")
        session.commit()
    spoil(folder, lost)
    spoil(folder, damaged, b"noise")
    faults = {lost: "missing", damaged: "damaged", in_chunks: "damaged in the database"}
    assert verify(folder).faults == faults
    assert "whole: 2 of 5" in run("verify", folder, status=1)
    assert back_up(folder, backup.with_name("other")).damaged == sorted(faults)
    assert verify(folder, mend_from=backup).mended == [lost]
    spoil(folder, damaged)
    assert list(verify(folder, mend_from=backup).faults) == [in_chunks]


@both_modes
def test_restore_overwrites_no_data(folder, backup):
    speak(folder, "ann")
    back_up(folder, backup)
    leave(folder, "ann")
    before = all_rows(folder)
    assert "never overwrites" in run("restore", backup, folder, status=1)
    assert all_rows(folder) == before
    with open_study(folder) as (_, runtime):
        assert not list(runtime.storage.keys())


def test_restore_insists_on_the_secret_and_keeps_edited_settings(
    folder, backup, place, monkeypatch
):
    speak(folder, "ann")
    back_up(folder, backup)
    other = create_study(place("other", "local"), template="quick").folder
    assert "withdrawal links" in run("restore", backup, other, status=1)
    target = place("shared", "shared")
    assert "SPEECHNORMS_SECRET is not" in run("restore", backup, target, status=1)
    monkeypatch.setenv("SPEECHNORMS_SECRET", (backup / "secret").read_text())
    (target / "consent.md").write_text("Edited.")
    assert "Kept your consent.md" in run("restore", backup, target)
    assert (target / "consent.md").read_text() == "Edited."


def test_a_damaged_backup_is_named_and_the_rest_restored(folder, backup, tmp_path):
    key = speak(folder, "ann")
    speak(folder, "bob")
    back_up(folder, backup)
    (backup / "audio" / key).write_bytes(b"noise")
    assert f"damaged: {key}" in run("verify", backup, status=1)
    assert key in run("restore", backup, tmp_path / "new", status=1)
    assert verify(tmp_path / "new").faults == {key: "missing"}
    (backup / "audio" / key).unlink()
    assert f"mended: {key}" in run("verify", backup, "--mend-from", folder)

    with closing(sqlite3.connect(backup / "database.sqlite")) as connection, connection:
        connection.execute("UPDATE alembic_version SET version_num = 'future'")
    assert "later version" in run("restore", backup, tmp_path / "newer", status=1)
    with (backup / "database.sqlite").open("r+b") as file:
        file.truncate(20_000)
    assert "is damaged" in run("restore", backup, tmp_path / "newer", status=1)
    assert not (tmp_path / "newer").exists()


def test_a_backup_is_private_and_no_study_and_takes_no_other_folder(folder, backup):
    speak(folder, "ann")
    with pytest.raises(SpeechnormsError, match="holds other files"):
        back_up(folder, folder)
    backup.mkdir(mode=0o755)
    assert "no finished backup" in run("restore", backup, folder, status=1)
    back_up(folder, backup)
    assert "has no study.toml" in run("pay", backup, status=1)
    assert "lies in the backup" in run("restore", backup, backup, status=1)
    if sys.platform != "win32":
        for path in (backup, backup / "audio", backup / "secret", backup / "database.sqlite"):
            assert stat.S_IMODE(path.stat().st_mode) & 0o077 == 0


@both_modes
def test_backups_and_checks_of_a_running_study_are_whole(folder, backup, whisper):
    counts = set()
    with Server(folder, port=0, recogniser=whisper) as server, ThreadPoolExecutor(1) as pool:
        crowd = pool.submit(rehearse, folder, server.url, speakers=2, fast=True, at_once=1)
        is_over = False
        while not is_over:
            is_over = crowd.done()
            done = back_up(folder, backup)
            counts.add(done.n_takes)
            assert not done.damaged
            for found in (verify(folder), verify(backup)):
                assert (found.faults, found.strays) == ({}, [])
    assert crowd.result().completed == 2
    assert max(counts) == crowd.result().takes_acknowledged
    assert len(counts) > 2, "no backup fell within the rehearsal"


def test_restoring_a_lost_database_brings_back_nobody_who_withdrew_since(folder, backup):
    stays, leaves = speak(folder, "a"), speak(folder, "b")
    back_up(folder, backup)
    leave(folder, "b")
    (folder / "data" / "study.db").unlink()
    assert restore(backup, folder).faults == {}
    assert [(folder / "data" / "audio" / key).exists() for key in (stays, leaves)] == [True, False]
    stored = everything(folder / "data")
    assert (b"town of a" in stored, b"town of b" in stored) == (True, False)


def test_restoring_to_an_empty_postgresql_brings_back_nobody_who_withdrew_since(
    place, backup, postgres_server, monkeypatch
):
    folder = create_study(place("study", "shared"), template="quick").folder
    speak(folder, "a")
    speak(folder, "b")
    back_up(folder, backup)
    with monkeypatch.context() as locked:  # The bucket refuses to delete, as with Object Lock.
        locked.setattr(S3Storage, "erase", Mock(side_effect=OSError("denied")))
        with pytest.raises(SpeechnormsError, match="not finished"):
            leave(folder, "b")
    with monkeypatch.context() as trial:
        trial.setenv("SPEECHNORMS_DATABASE_URL", postgres_server.new_database())
        restore(backup, folder)
        assert list(sounds(folder)) == ["a"]
        leave(folder, "a")
    assert list(sounds(folder)) == ["a"]  # What was tried on the copy did not reach the study.


def serve(folder):
    with open_study(folder, purpose="serve"):
        pass


def test_a_study_that_does_not_tell_of_its_engine_opens_but_is_not_served(folder, backup):
    with (folder / "study.toml").open("a", encoding="utf-8") as file:
        file.write('\n[recogniser]\nengine = "wit"\n')
    (folder / "consent.md").write_text("I agree.", "utf-8")
    speak(folder, "ann")
    with pytest.raises(StudyError, match=r'engine = "wit", but .* has no passage'):
        serve(folder)
    assert back_up(folder, backup).n_takes == 1
    leave(folder, "ann")
    assert not sounds(folder)


@pytest.mark.parametrize("mode", MODES)
def test_a_backup_keeps_how_a_scale_was_served(place, backup, mode):
    folder = with_questionnaire(create_study(place("study", mode), template="quick")).folder
    serve(folder)
    speak(folder, "ann")
    with open_study(folder) as (session, _):
        session.get(Visit, "vann").answers = CALM
        session.commit()
    back_up(folder, backup)
    restored = place("restored", "local")
    restore(backup, restored)
    edit(restored / "study.toml", "reversed = [2]", "reversed = [3]")
    with pytest.raises(StudyError, match="speakers have already answered"):
        serve(restored)
