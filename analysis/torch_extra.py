"""What the models of the extra `torch` share: checking for it, and choosing their device."""

from importlib.util import find_spec
from types import ModuleType

from speechnorms.analysis.errors import SpeechnormsError, needs_extra


def require_torch(what: str, *, with_transformers: bool = True) -> None:
    if not find_spec("torch") or (with_transformers and not find_spec("transformers")):
        raise SpeechnormsError(needs_extra(what, "torch"))


def quiet_transformers(what: str) -> ModuleType:
    """Import transformers without its progress bars, and its warnings of unused weights."""
    require_torch(what)
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    return transformers


def device() -> str:
    """Name the GPU if there is one, and else the processor."""
    import torch

    return "cuda" if torch.cuda.is_available() else "cpu"
