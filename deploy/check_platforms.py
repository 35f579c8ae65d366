"""Check that wheels exist for each platform in docs/installing.md. `make platforms` runs this."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

from check_python import PYTHONS

EXTRAS = ["cluster", "dask", "engines", "mturk", "s3", "syntax", "torch"]
# Each row has uv's name of a platform, the version of macOS, and the Pythons.
PLATFORMS = [
    ("x86_64-manylinux_2_28", "", PYTHONS),
    ("aarch64-manylinux_2_28", "", PYTHONS),
    ("x86_64-pc-windows-msvc", "", PYTHONS),
    ("aarch64-apple-darwin", "14.0", PYTHONS),
    ("aarch64-apple-darwin", "13.0", ["3.11", "3.12", "3.13"]),
    ("aarch64-apple-darwin", "12.0", ["3.11", "3.12"]),
    ("x86_64-apple-darwin", "13.0", ["3.11", "3.12", "3.13"]),
    ("x86_64-apple-darwin", "12.0", ["3.11", "3.12"]),
]


def resolves(uv: str, platform: str, macos: str, python: str, source: str) -> bool:
    command = [uv, "pip", "compile", "--quiet", source, "--only-binary=:all:"]
    command += [f"--python-platform={platform}", f"--python-version={python}"]
    if platform.startswith("aarch64-manylinux"):
        command.append("--no-binary=praat-parselmouth")
    if source == "pyproject.toml":
        lacking = {"torch"} if platform == "x86_64-apple-darwin" else set()
        command += [f"--extra={extra}" for extra in EXTRAS if extra not in lacking]
    environment = os.environ | {"MACOSX_DEPLOYMENT_TARGET": macos}
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    outcome = done.stderr if done.returncode else "ok"
    print(f"{source}, {platform} {macos}, Python {python}: {outcome}\n", end="", flush=True)
    return not done.returncode


if __name__ == "__main__":
    cases = [
        (sys.argv[1], platform, macos, python, source)
        for platform, macos, pythons in PLATFORMS
        for python in pythons
        for source in ("pyproject.toml", "deploy/requirements.txt")
        if source == "pyproject.toml" or "linux" in platform
    ]
    with ThreadPoolExecutor(8) as pool:
        sys.exit(not all(list(pool.map(lambda case: resolves(*case), cases))))
