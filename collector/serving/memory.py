"""Keeping a server's memory flat under glibc, whose allocator holds on to what is freed."""

import ctypes
import platform

_M_ARENA_MAX = -8  # This is its number in malloc.h.
_GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None


def share_heaps() -> None:
    """Have new threads share two heaps. Each of dozens would grow to its own largest need."""
    if _GLIBC:
        _GLIBC.mallopt(_M_ARENA_MAX, 2)


def release_free_memory() -> None:
    """Give the heaps' unused pages back to the system, such as those that a crowd has left."""
    if _GLIBC:
        _GLIBC.malloc_trim(0)
