"""Where finished takes are kept as files."""

import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Protocol

from speechnorms.collector.store.batches import names_in, writing_durably

Put = Callable[[str, bytes], None]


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

    def putting(self) -> AbstractContextManager[Put]:
        return writing_durably(self._folder)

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
        for visit_id in names_in(self._folder):
            for name in names_in(self._folder / visit_id):
                if not name.startswith("."):  # A half-written file's name starts with a dot.
                    yield f"{visit_id}/{name}"

    def check(self) -> None:
        os.scandir(self._folder if self._folder.exists() else self._folder.parent).close()
