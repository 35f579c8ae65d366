"""Was the task done? One check per kind, the same live (`Listener`) and offline (`check_take`)."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from speechnorms.analysis.checks.listener import Listener, check_take, warm_up
    from speechnorms.analysis.checks.offline import check_corpus

__all__ = ["Listener", "check_corpus", "check_take", "warm_up"]
_MODULES = dict.fromkeys(__all__, "listener") | {"check_corpus": "offline"}


def __getattr__(name: str) -> Any:
    # Imported late, so that reading `checks.verdict` does not load the signal libraries.
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
