"""Writing outputs whole or not at all, and hashing inputs."""

import hashlib
import os
import re
import secrets
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from speechnorms.analysis.errors import SpeechnormsError
from speechnorms.analysis.files.locations import Fetched, Location
from speechnorms.analysis.interrupts import ctrl_c_held

_FOR_WRITING = os.O_WRONLY | os.O_CREAT | os.O_TRUNC | getattr(os, "O_BINARY", 0)
_SCRATCH_NAME = re.compile(r"(?:\.[0-9a-f]{8}\.)+(.+)")  # A scratch file may have one of its own.


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Write atomically: yield a scratch path that becomes `path` if the block raises nothing."""
    _refuse_s3(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = scratch_for(path)
    try:
        yield scratch
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


@contextmanager
def replacing_together(paths: list[Path], removed: Iterable[Path] = ()) -> Iterator[list[Path]]:
    """Replace all of `paths` and delete all of `removed`, or else change nothing."""
    scratches = [scratch_for(path) for path in paths]
    with ExitStack() as cleanup:
        for path, scratch in zip(paths, scratches, strict=True):
            cleanup.enter_context(folder_if_used(path.parent))
            cleanup.callback(scratch.unlink, missing_ok=True)
        yield scratches
        with ctrl_c_held():
            # All old files are moved aside first, so that even a kill cannot mix old and new.
            old = {path: scratch_for(path) for path in [*removed, *paths[::-1]] if path.is_file()}
            _rename_all([*old.items(), *zip(scratches, paths, strict=True)])
            for aside in old.values():
                aside.unlink()


def write_privately(path: Path, content: bytes) -> None:
    """Write a file durably and for its owner alone, and leave no earlier attempt beside it."""
    with replacing(path) as scratch:
        scratch.touch(mode=0o600)
        scratch.write_bytes(content)
        flush(scratch)
    remove_scratches(path)


def flush(path: Path) -> None:
    with path.open("r+b") as file:
        os.fsync(file.fileno())


@contextmanager
def folder_if_used(folder: Path) -> Iterator[None]:
    """Make `folder`, and afterwards remove what was made for it if that is still empty."""
    absent = absent_folders(folder)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        yield
    finally:
        for made in absent:
            with suppress(OSError):
                made.rmdir()


def absent_folders(folder: Path) -> list[Path]:
    """List the folders that writing in `folder` would make, the deepest first."""
    _refuse_s3(folder)
    return [each for each in (folder, *folder.parents) if not each.exists()]


def _refuse_s3(path: Path) -> None:
    if path.parts[:1] == ("s3:",):
        raise SpeechnormsError("Outputs cannot be written to S3. Name a place on this machine.")


def scratch_for(path: Path) -> Path:
    """Name a hidden file beside `path`. A process that is killed leaves it behind."""
    return Path(scratch_name(str(path)))


def scratch_name(path: str) -> str:
    """Name a scratch file as text. For a small file, making a Path takes as long as writing it."""
    folder, name = os.path.split(path)
    return os.path.join(folder, f".{secrets.token_hex(4)}.{name}")


def write_with_folders(path: str, content: bytes) -> None:
    """Write a file, and make its folders only if they turn out to be missing.

    For a small file, Python's `open` would take a third longer than these system calls.
    """
    try:
        descriptor = os.open(path, _FOR_WRITING, 0o666)
    except FileNotFoundError:
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        descriptor = os.open(path, _FOR_WRITING, 0o666)
    try:
        while content:
            content = content[os.write(descriptor, content) :]
    finally:
        os.close(descriptor)


def target_of(scratch: Path) -> Path | None:
    """Find the path that a scratch file stands in for, or None if it is no scratch file."""
    found = _SCRATCH_NAME.fullmatch(scratch.name)
    return scratch.parent / found[1] if found else None


def remove_scratches(path: Path) -> None:
    """Delete what killed processes left of their attempts to write `path`."""
    for each in path.parent.glob(".*"):
        if target_of(each) == path:
            each.unlink(missing_ok=True)


def _rename_all(moves: list[tuple[Path, Path]]) -> None:
    """Rename every file or none. On Windows, one that a spreadsheet has open cannot be renamed."""
    with ExitStack() as rollback:
        for source, target in moves:
            source.replace(target)
            rollback.callback(target.replace, source)
        rollback.pop_all()


def sha256_if_readable(path: Path | Fetched) -> str:
    try:
        return sha256_of(path)
    except (OSError, ValueError):  # The file's row will say what is wrong.
        return ""


def sha256_of(path: Location | Fetched) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()  # type: ignore[call-overload]
