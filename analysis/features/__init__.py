"""Features of recordings: one module to a group, and one catalogue of names and units.

A group is `catalogue/<group>.py`, which lists its `FEATURES`, and `<group>.py`, whose
`measure(take)` returns them. Both are found by name.
"""

from typing import TYPE_CHECKING

from speechnorms.analysis.lazy import lazy_names

if TYPE_CHECKING:
    from speechnorms.analysis.features.running.run import measure_corpus

__all__ = ["measure_corpus"]
__getattr__ = lazy_names(__name__, {"measure_corpus": "running.run"})
