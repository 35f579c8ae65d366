"""Stop `make` before it builds an environment with a Python that pyproject.toml does not allow."""

import re
import sys
from pathlib import Path

# A Python that is too old has no tomllib, and must still be able to run this file.
_PROJECT = (Path(__file__).parents[1] / "pyproject.toml").read_text(encoding="utf-8")
_BOUNDS = re.findall(r'requires-python = ">=3\.(\d+),<3\.(\d+)"', _PROJECT)[0]
PYTHONS = [f"3.{minor}" for minor in range(*map(int, _BOUNDS))]

if __name__ == "__main__" and "{}.{}".format(*sys.version_info) not in PYTHONS:
    sys.exit(
        f"speechnorms needs Python {PYTHONS[0]} to {PYTHONS[-1]}, and this is "
        f"{sys.version.split()[0]}. Name another one, as in: make PYTHON=python{PYTHONS[-2]} demo"
    )
