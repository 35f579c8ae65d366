"""From a feature table to reference intervals, per task, feature and partition."""

from speechnorms.analysis.norms.build import build_norms
from speechnorms.analysis.norms.results import Norms

__all__ = ["Norms", "build_norms"]
