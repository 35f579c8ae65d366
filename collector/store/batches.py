"""Writing many files so that not even a power cut leaves part of one under its name."""

import os
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from speechnorms.analysis.files.atomic import scratch_name, target_of, write_with_folders
from speechnorms.collector.store.syncing import Sync, syncing

_Batch = list[tuple[str, str | None]]  # Each path has its scratch file, unless it exists already.

# Files are synced together until they reach either limit. A run that breaks off loses two batches.
_BATCH_FILES = 2000
_BATCH_BYTES = 64 * 2**20


@contextmanager
def writing_durably(folder: Path) -> Iterator[Callable[[str, bytes], None]]:
    """Yield a function by which any thread writes a file in `folder`, unless that file exists."""
    folder.mkdir(parents=True, exist_ok=True)
    with syncing(folder) as sync:
        writer = _BatchWriter(folder, sync)
        try:
            yield writer.put
            writer.finish()
        finally:
            writer.close()


class _BatchWriter:
    """Writes files under hidden names, and gives each its own name only once it is on the disk.

    One batch is synced in the background while the next is written.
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
        if hidden := [at / name for at in folders for name in names_in(at) if name[0] == "."]:
            paths = {Path(path) for path, _ in batch}
            for each in hidden:
                if target_of(each) in paths:
                    each.unlink(missing_ok=True)
        self._sync([*folders, self._folder, self._folder.parent])


def names_in(folder: Path) -> list[str]:
    try:
        return os.listdir(folder)
    except (FileNotFoundError, NotADirectoryError, PermissionError):
        return []
