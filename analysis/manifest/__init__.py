"""From a folder of recordings and a sheet of speakers to a manifest."""

from typing import TYPE_CHECKING

from speechnorms.analysis.lazy import lazy_names

if TYPE_CHECKING:
    from speechnorms.analysis.manifest.run import make_manifest

__all__ = ["make_manifest"]
__getattr__ = lazy_names(__name__, {"make_manifest": "run"})
