"""The people, things and actions of a picture."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class ContentUnit:
    category: str
    names: tuple[str, ...]


def units_for(task: str, cell: str = "") -> tuple[ContentUnit, ...]:
    """The list in a manifest's `content_units` cell, or else the task's built-in one.

    Raises a SpeechnormsError for a cell that cannot be read.
    """
    raise NotImplementedError
