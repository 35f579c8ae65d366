"""Telling groups apart, and checking what could fool us when we do.

`run.classify` takes a table through `inputs`, `models` and `evaluation`, and `folder` writes the
result. `applying` and `two_runs` read that folder. `audit` looks at the recordings themselves.
"""

from typing import TYPE_CHECKING

from speechnorms.analysis.lazy import lazy_names

if TYPE_CHECKING:
    from speechnorms.analysis.detection.applying import predict
    from speechnorms.analysis.detection.audit.run import audit_corpus
    from speechnorms.analysis.detection.folder import write_detection
    from speechnorms.analysis.detection.run import classify
    from speechnorms.analysis.detection.two_runs import mcnemar

__all__ = ["audit_corpus", "classify", "mcnemar", "predict", "write_detection"]
_MODULES = {
    "audit_corpus": "audit.run",
    "classify": "run",
    "mcnemar": "two_runs",
    "predict": "applying",
    "write_detection": "folder",
}
__getattr__ = lazy_names(__name__, _MODULES)
