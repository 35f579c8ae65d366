"""Features of recordings: one module to a group, and one catalogue of names and units.

A group is `catalogue/<group>.py`, which lists its `FEATURES`, and `<group>.py`, whose
`measure(take)` returns them. Both are found by name.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from speechnorms.analysis.features.run import measure_corpus

__all__ = ["measure_corpus"]


def __getattr__(name: str) -> Any:
    # Imported on first use, so that reading the catalogue loads neither pandas nor Praat.
    if name in __all__:
        return getattr(import_module(f"{__name__}.run"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
