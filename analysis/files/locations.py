"""Where an input is: on a disk, in S3, or fetched into memory."""

import errno
import os
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, TypeVar, cast
from unicodedata import normalize

from speechnorms.analysis.errors import SpeechnormsError
from speechnorms.analysis.files.s3 import SCHEME, S3Path, named_stream

Location = Path | S3Path
_Folder = TypeVar("_Folder", bound=Location)
MAX_FETCHED_MB = 2000  # An hour of 24-bit stereo at 48 kHz is 1,037 MB.


def locate(given: Location | os.PathLike[str] | str) -> Location:
    """Turn a path or an `s3://` address into a Location."""
    if isinstance(given, Location):
        return given
    if not isinstance(given, str | os.PathLike):
        raise SpeechnormsError(
            f"A path is needed here, and this is a {type(given).__name__}. "
            "Save it as a file, and give that file's path."
        )
    return S3Path.of(str(given)) if str(given).lower().startswith(SCHEME) else Path(given)


def file_named(folder: _Folder, name: str) -> _Folder:
    """Find a file whose relative path a user wrote, on any system.

    macOS stores an accent apart from its letter and others do not, so both forms are tried.
    """
    written = name.replace("\\", "/")
    forms = [] if written.isascii() else [written, *(normalize(f, written) for f in ("NFC", "NFD"))]
    found = folder / next((form for form in forms if (folder / form).exists()), written)
    return cast(_Folder, found)


@dataclass(frozen=True)
class Fetched:
    """A file's bytes, or the error that reading them gave, which opening raises again."""

    name: str
    content: bytes | OSError | ValueError

    def open(self, mode: str) -> BinaryIO:
        if isinstance(self.content, Exception):
            raise self.content
        return named_stream(self.name, self.content)


def fetch(path: Location) -> Fetched:
    try:
        if path.stat().st_size > MAX_FETCHED_MB * 1e6:
            raise OSError(errno.EFBIG, f"over {MAX_FETCHED_MB} MB; save it as FLAC, or split it")
        return Fetched(path.name, path.read_bytes())
    except (OSError, ValueError) as error:
        return Fetched(path.name, error)


def fetch_if_remote(path: Location | Fetched) -> Path | Fetched:
    """Download an S3 object into memory, so that it can be opened twice. A local path stays."""
    return fetch(path) if isinstance(path, S3Path) else path
