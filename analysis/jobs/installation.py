"""The code that measures. Results are mixed only where it is the same."""

import hashlib
from functools import cache
from importlib import metadata
from pathlib import Path

LIBRARIES = ("av", "numpy", "praat-parselmouth", "scipy", "soxr")


@cache
def installation() -> dict[str, str]:
    """Versions, and a hash of the source itself, since an edited checkout keeps its number."""
    analysis = Path(__file__).parents[1]
    digest = hashlib.sha256()
    for pattern in ("*.py", "sound/*.py", "checks/*.py", "features/**/*.py", "language/**/*.py"):
        for path in sorted(analysis.glob(pattern)):
            digest.update(path.read_text(encoding="utf-8").encode())  # whatever its line ends
    versions = {name: metadata.version(name) for name in ("speechnorms", *LIBRARIES)}
    return versions | {"speechnorms source": digest.hexdigest()[:12]}
