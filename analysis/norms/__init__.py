"""From a feature table to reference intervals, and new speakers' scores against them."""

from typing import TYPE_CHECKING

from speechnorms.analysis.lazy import lazy_names

if TYPE_CHECKING:
    from speechnorms.analysis.norms.build import build_norms
    from speechnorms.analysis.norms.folder import write_norms
    from speechnorms.analysis.norms.options import Options
    from speechnorms.analysis.norms.scoring.adoption import check_adoption
    from speechnorms.analysis.norms.scoring.folder import write_scores
    from speechnorms.analysis.norms.scoring.score import score

__all__ = ["Options", "build_norms", "check_adoption", "score", "write_norms", "write_scores"]
_MODULES = {
    "Options": "options",
    "build_norms": "build",
    "score": "scoring.score",
    "check_adoption": "scoring.adoption",
    "write_norms": "folder",
    "write_scores": "scoring.folder",
}
__getattr__ = lazy_names(__name__, _MODULES)
