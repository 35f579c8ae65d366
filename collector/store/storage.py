"""Where finished takes are kept as files."""

import os
import shutil
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Protocol

from speechnorms.analysis.files.atomic import scratch_name, target_of, write_with_folders
from speechnorms.collector.store.syncing import Sync, syncing

Put = Callable[[str, bytes], None]
_Batch = list[tuple[str, str | None]]  # Each path has its scratch file, unless it exists already.

# Files are synced together until they reach either limit. A run that breaks off loses two batches.
_BATCH_FILES = 2000
_BATCH_BYTES = 64 * 2**20


class Storage(Protocol):
    """A key is `VISIT/TAKE.flac`. Every failure is an OSError."""

    def put(self, key: str, content: bytes) -> None:
        """Store `content` whole and durably, unless `key` exists: nothing is ever overwritten."""

    def putting(self) -> AbstractContextManager[Put]:
        """Yield a `put` for many takes, from any thread. They are stored once the block has ended.

        If it fails, each take is either whole or absent.
        """

    def get(self, key: str) -> bytes:
        """Return the content, or raise FileNotFoundError if nothing is stored under `key`."""

    def link(self, key: str, path: Path) -> bool:
        """Give the content a second name on this machine without copying it, if that is possible.

        Whatever is written to `path` would alter the take, so no user may be given it.
        """

    def erase(self, visit_id: str) -> None:
        """Remove all that is stored for a visit, half-written files and old versions too."""

    def visit_ids(self) -> set[str]:
        """The visits for which `erase` would find something."""

    def keys(self) -> Iterator[str]:
        """Every key, in no set order."""

    def check(self) -> None:
        """Raises OSError if the storage cannot be reached. It is cheap, and writes nothing."""


class DiskStorage:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def put(self, key: str, content: bytes) -> None:
        with self.putting() as put:
            put(key, content)

    @contextmanager
    def putting(self) -> Iterator[Put]:
        self._folder.mkdir(parents=True, exist_ok=True)
        with syncing(self._folder) as sync:
            writer = _BatchWriter(self._folder, sync)
            try:
                yield writer.put
                writer.finish()
            finally:
                writer.close()

    def get(self, key: str) -> bytes:
        with open(f"{self._folder}/{key}", "rb", buffering=0) as file:
            return file.readall()

    def link(self, key: str, path: Path) -> bool:
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            os.link(self._folder / key, path)
        except OSError:  # The name may be taken, or the file system may have no hard links.
            return False
        return True

    def erase(self, visit_id: str) -> None:
        folder = self._folder / visit_id
        shutil.rmtree(folder, ignore_errors=True)  # Another process may be writing or erasing here.
        if folder.exists():
            shutil.rmtree(folder)

    def visit_ids(self) -> set[str]:
        try:
            return set(os.listdir(self._folder))
        except FileNotFoundError:
            return set()

    def keys(self) -> Iterator[str]:
        for visit_id in _names_in(self._folder):
            for name in _names_in(self._folder / visit_id):
                if not name.startswith("."):  # A half-written file's name starts with a dot.
                    yield f"{visit_id}/{name}"

    def check(self) -> None:
        os.scandir(self._folder if self._folder.exists() else self._folder.parent).close()


def _names_in(folder: Path) -> list[str]:
    try:
        return os.listdir(folder)
    except (FileNotFoundError, NotADirectoryError, PermissionError):
        return []


class _BatchWriter:
    """Writes files under hidden names, and gives each its own name only once it is on the disk.

    So not even a power cut leaves part of a file under a key. One batch is synced in the background
    while the next is written.
    """

    def __init__(self, folder: Path, sync: Sync) -> None:
        self._folder, self._sync = folder, sync
        self._batch: _Batch = []
        self._n_bytes = 0
        self._scratches: set[str] = set()
        self._lock = threading.Lock()
        self._background = ThreadPoolExecutor(1)
        self._earlier: Future[None] | None = None

    def put(self, key: str, content: bytes) -> None:
        path, scratch = f"{self._folder}/{key}", None
        if not os.path.exists(path):
            self._scratches.add(scratch := scratch_name(path))
            write_with_folders(scratch, content)
        with self._lock:
            self._batch.append((path, scratch))
            self._n_bytes += len(content)
            if len(self._batch) >= _BATCH_FILES or self._n_bytes >= _BATCH_BYTES:
                batch = self._next_batch()
                self._earlier = self._background.submit(self._commit, batch)

    def finish(self) -> None:
        self._commit(self._next_batch())

    def close(self) -> None:
        self._background.shutdown()
        for scratch in self._scratches:
            Path(scratch).unlink(missing_ok=True)

    def _next_batch(self) -> _Batch:
        if self._earlier:
            self._earlier.result()
        batch, self._batch, self._n_bytes = self._batch, [], 0
        return batch

    def _commit(self, batch: _Batch) -> None:
        written = {scratch: path for path, scratch in batch if scratch}
        self._sync(written)
        for scratch, path in written.items():
            try:
                if not os.path.exists(path):
                    os.replace(scratch, path)
                    self._scratches.remove(scratch)
            except FileNotFoundError:  # Another writer may have finished, and removed our scratch.
                if not os.path.exists(path):
                    raise
        folders = list(map(Path, {os.path.dirname(path) for path, _ in batch}))
        # Killed processes may have left their own attempts at these files.
        if hidden := [at / name for at in folders for name in _names_in(at) if name[0] == "."]:
            paths = {Path(path) for path, _ in batch}
            for each in hidden:
                if target_of(each) in paths:
                    each.unlink(missing_ok=True)
        self._sync([*folders, self._folder, self._folder.parent])
