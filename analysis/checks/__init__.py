"""Was the task done? One check per kind, the same live (`Listener`) and offline (`check_take`)."""

from typing import TYPE_CHECKING

from speechnorms.analysis.lazy import lazy_names

if TYPE_CHECKING:
    from speechnorms.analysis.checks.listener import Listener, check_take, warm_up
    from speechnorms.analysis.checks.offline import check_corpus

__all__ = ["Listener", "check_corpus", "check_take", "warm_up"]
_MODULES = dict.fromkeys(__all__, "listener") | {"check_corpus": "offline"}
__getattr__ = lazy_names(__name__, _MODULES)
