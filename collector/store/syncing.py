"""Making files and folders survive a power cut, by what each operating system promises.

- Everywhere, `fsync` covers one file, and a new name needs the `fsync` of its folder. Windows has
  no call for a folder.
- On macOS, `fsync` only hands the data to the drive. One `F_FULLFSYNC` then covers all that the
  drive was handed before (fcntl(2)).
- On Linux, one `syncfs` stands for the `fsync` of every file on a file system (sync(2)), and is
  much quicker for many files.
"""

import ctypes
import errno
import os
import re
import sys
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

from speechnorms.analysis.files.atomic import flush

Sync = Callable[[Collection[Path | str]], None]

_N_THREADS = 16  # A drive serves several requests to sync with one flush.
_MANY = 32  # `syncfs` also waits for other programs' files, so fewer are synced one by one.


@contextmanager
def syncing(folder: Path) -> Iterator[Sync]:
    """Yield a function that makes paths durable. They must be on the file system of `folder`.

    Enter this before writing, since `syncfs` reports only the failures since its folder was opened.
    """
    if sys.platform == "win32":
        yield _sync_each
        return
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        yield partial(_sync, descriptor)
    finally:
        os.close(descriptor)


def _sync(descriptor: int, paths: Collection[Path | str]) -> None:
    if len(paths) >= _MANY and _syncfs(descriptor):
        os.fsync(descriptor)  # Without a journal, ext4 flushes the drive before its last writes.
        return
    _sync_each(paths)
    if sys.platform == "darwin":
        import fcntl

        try:
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
        except OSError as error:  # Network drives lack this call.
            if error.errno not in (errno.ENOTSUP, errno.ENOTTY, errno.EINVAL):
                raise


def _sync_each(paths: Collection[Path | str]) -> None:
    if len(paths) <= 3:  # This is one take and its folders, for which threads gain nothing.
        for path in paths:
            _fsync(Path(path))
        return
    with ThreadPoolExecutor(_N_THREADS) as pool:
        list(pool.map(_fsync, map(Path, paths)))


def _fsync(path: Path) -> None:
    with suppress(FileNotFoundError):  # What another process has erased needs no sync.
        if not path.is_dir():
            flush(path)
        elif sys.platform != "win32":
            descriptor = os.open(path, os.O_RDONLY)
            try:
                os.fsync(descriptor)
            finally:
                os.close(descriptor)


def _syncfs(descriptor: int) -> bool:
    """Sync a whole file system if that can be trusted, and return whether it was done.

    Before Linux 5.8 the call hides failed writes, and FUSE and network drives may not pass it on.
    """
    if sys.platform != "linux":
        return False
    version = tuple(map(int, re.findall(r"\d+", os.uname().release)[:2]))
    device = os.fstat(descriptor).st_dev
    local = rf"(?m)^\d+ \d+ {os.major(device)}:{os.minor(device)} .* - (ext4|xfs) "
    try:
        mounts = Path("/proc/self/mountinfo").read_text(encoding="utf-8", errors="replace")
    except OSError:
        return False
    if version < (5, 8) or not re.search(local, mounts):
        return False
    if ctypes.CDLL(None, use_errno=True).syncfs(descriptor):
        raise OSError(number := ctypes.get_errno(), os.strerror(number))
    return True
