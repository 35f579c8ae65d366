"""Many files written at once: what a power cut, an error or a kill can leave of them."""

import os
import threading
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

from speechnorms.collector.store import batches, syncing
from speechnorms.collector.store.parallel import map_in_threads
from speechnorms.collector.store.storage import DiskStorage

KEYS = [f"v{n // 3}/{n}.flac" for n in range(11)]


@pytest.fixture(autouse=True)
def _small_batches(monkeypatch):
    monkeypatch.setattr(batches, "_BATCH_FILES", 4)


def files_in(folder):
    found = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_text() for path in found}


def put_all(folder, keys=KEYS):
    with DiskStorage(folder).putting() as put:
        for key in keys:
            put(key, key.encode())


def test_a_file_is_synced_before_it_has_its_name_and_its_folders_after(tmp_path, monkeypatch):
    folder, synced, fsync, replace = tmp_path / "audio", {}, syncing._fsync, os.replace

    def note(path):
        synced[path] = set(path.iterdir()) if path.is_dir() else path.read_text()
        fsync(path)

    def rename(scratch, path):
        assert synced[Path(scratch)] == Path(path).relative_to(folder).as_posix()
        replace(scratch, path)

    monkeypatch.setattr(syncing, "_fsync", note)
    monkeypatch.setattr(os, "replace", rename)
    put_all(folder)
    assert files_in(folder) == {key: key for key in KEYS}
    assert all(path in synced[path.parent] for path in tmp_path.rglob("*"))


def test_a_sync_that_fails_in_the_background_stops_the_run(tmp_path, monkeypatch):
    @contextmanager
    def failing(_folder):
        def sync(paths):
            if any(str(path).endswith(".5.flac") for path in paths):
                raise OSError("The disk failed.")

        yield sync

    monkeypatch.setattr(batches, "syncing", failing)
    with pytest.raises(OSError, match="disk failed"):
        put_all(tmp_path)
    assert files_in(tmp_path) == {key: key for key in KEYS[:4]}


def test_a_second_run_overwrites_nothing_and_clears_up_after_a_killed_one(tmp_path):
    (tmp_path / "v0").mkdir()
    before = {"v0/0.flac": "first", "v0/.0123abcd.other.flac": "another writer's"}
    for name, text in (before | {"v0/.0123abcd.1.flac": "half"}).items():
        (tmp_path / name).write_text(text)
    put_all(tmp_path)
    assert files_in(tmp_path) == {key: key for key in KEYS} | before


def test_many_files_in_one_batch_are_stored(tmp_path, monkeypatch):
    monkeypatch.setattr(batches, "_BATCH_FILES", 100)
    monkeypatch.setattr(syncing, "_MANY", 5)
    put_all(tmp_path)
    assert files_in(tmp_path) == {key: key for key in KEYS}


def test_slow_jobs_move_to_threads_and_keep_their_order():
    def job(number):
        time.sleep(0.004)
        return number, threading.get_ident()

    numbers, threads = zip(*map_in_threads(job, range(40), "Waiting"), strict=True)
    assert numbers == tuple(range(40))
    assert len(set(threads)) > 1
