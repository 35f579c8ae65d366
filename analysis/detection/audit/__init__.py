"""Whether the way in which groups were recorded gives them away."""

from speechnorms.analysis.lazy import lazy_names

__all__ = ["audit_corpus"]
__getattr__ = lazy_names(__name__, {"audit_corpus": "run"})
