"""Writing outputs whole or not at all, and hashing inputs."""

import hashlib
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from speechnorms.analysis.errors import SpeechnormsError
from speechnorms.analysis.files.locations import Fetched, Location


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path that becomes `path` if the block ends well, so Ctrl-C leaves no half."""
    make_folder(path.parent)
    scratch = path.with_name(f".{secrets.token_hex(4)}.{path.name}")
    try:
        yield scratch
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def make_folder(folder: Path) -> None:
    if folder.parts[:1] == ("s3:",):
        raise SpeechnormsError("Outputs cannot be written to S3. Name a place on this machine.")
    folder.mkdir(parents=True, exist_ok=True)


def sha256_if_readable(path: Path | Fetched) -> str:
    try:
        return sha256_of(path)
    except (OSError, ValueError):  # its row will say what is wrong
        return ""


def sha256_of(path: Location | Fetched) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()  # type: ignore[call-overload]
