"""Errors that a user can mend. The commands print these without a traceback."""

import re
from collections.abc import Sequence


class SpeechnormsError(Exception):
    """Report bad input. The message says where it is, what was found, and what to do."""


class AudioError(SpeechnormsError):
    """A recording that cannot be read."""


class TableError(SpeechnormsError):
    """A manifest or feature table that cannot be read, or lacks something."""


class TranscriptError(SpeechnormsError):
    """A text or CHAT file that cannot be read."""


class StorageError(SpeechnormsError):
    """S3 cannot be read. It says nothing of a recording, so it stops a run and fills no row."""


class ClusterError(SpeechnormsError):
    """A Dask cluster that cannot do the work."""


def first_few(names: Sequence[str], most: int = 8) -> str:
    """List names for a message: `a, b and 3 more`."""
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if names[most:] else "")


def without_arguments(message: str) -> str:
    """Drop the sentences that name an argument, for a page on which none can be given."""
    return re.sub(r"[^.\n]*`[^`]*`[^.\n]*\.", "", message).strip()


def needs_extra(what: str, extra: str) -> str:
    """The message for an absent extra. Every shell, Windows' too, takes these quotes.

    It names the extra's packages, because the name speechnorms is not ours on PyPI.
    """
    from importlib.metadata import requires  # Every command imports this module, and few need it.

    lines = (line for line in requires("speechnorms") or () if f'extra == "{extra}"' in line)
    packages = " ".join(f'"{line.partition(";")[0].strip()}"' for line in lines)
    return f"{what} needs the {extra} extra. Run in this environment: pip install {packages}"
