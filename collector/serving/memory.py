"""How much memory a server has, and keeping its use flat although glibc holds what is freed."""

import ctypes
import math
import os
import platform
from contextlib import suppress
from pathlib import Path

_M_ARENA_MAX = -8  # This is its number in malloc.h.
_GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
# A container finds its own limit in one of these files, under cgroup v2 or v1.
_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def total_bytes() -> float:
    """Give the machine's memory or the container's limit. It is infinite if neither is known."""
    sizes = [math.inf]
    with suppress(AttributeError, ValueError, OSError):  # Windows has no sysconf.
        sizes.append(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
    for name in _LIMITS:
        with suppress(ValueError, OSError):  # Without a limit, the file may say "max".
            sizes.append(int(Path(name).read_bytes()))
    return min(size for size in sizes if size > 0)


def share_heaps() -> None:
    """Have new threads share two heaps. Each of dozens would grow to its own largest need."""
    if _GLIBC:
        _GLIBC.mallopt(_M_ARENA_MAX, 2)


def release_free_memory() -> None:
    """Give the heaps' unused pages back to the system, such as those that a crowd has left."""
    if _GLIBC:
        _GLIBC.malloc_trim(0)
