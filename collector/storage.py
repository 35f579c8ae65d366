"""Where finished takes are kept as files."""

import os
import shutil
from pathlib import Path
from typing import Protocol

from speechnorms.analysis.files import replacing


class Storage(Protocol):
    def put(self, key: str, content: bytes) -> None:
        """Store `content` whole and durably, unless `key` exists: nothing is ever overwritten."""

    def get(self, key: str) -> bytes:
        """Raises FileNotFoundError if nothing is stored under `key`."""

    def erase(self, visit_id: str) -> None:
        """Remove all that is stored for a visit, half-written files too."""


class DiskStorage:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def put(self, key: str, content: bytes) -> None:
        path = self._folder / key
        if not path.exists():
            with replacing(path) as scratch, scratch.open("wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
        if os.name == "posix":  # a new name is durable only once its folder is; Windows has no call
            for folder in (path.parent, self._folder, self._folder.parent):
                descriptor = os.open(folder, os.O_RDONLY)
                try:
                    os.fsync(descriptor)
                finally:
                    os.close(descriptor)

    def get(self, key: str) -> bytes:
        return (self._folder / key).read_bytes()

    def erase(self, visit_id: str) -> None:
        folder = self._folder / visit_id
        shutil.rmtree(folder, ignore_errors=True)  # another process may be writing or erasing here
        if folder.exists():
            shutil.rmtree(folder)
