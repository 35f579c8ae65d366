"""The released code, to run beside this checkout's in one benchmark.

    python -m tests.benchmarks.release crowd cost

As a command, this runs the named benchmark of the release and then that of this checkout. It needs
the project's git history. Both sides use the libraries that are installed now.
"""

import os
import subprocess
import sys
import tarfile
import tempfile
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

RELEASE = "cc6efe4"
_CHECKOUT = Path(__file__).parents[2]


@dataclass(frozen=True)
class Side:
    name: str
    tree: Path

    @property
    def environment(self):
        """Variables under which a process imports this side's `speechnorms` and `tests`."""
        return {"PYTHONPATH": str(self.tree)}

    def run(self, *arguments, cwd=None, **options):
        """Run Python with these arguments, by default in this side's own tree."""
        return subprocess.run(
            [sys.executable, *map(str, arguments)],
            cwd=cwd or self.tree,
            env=os.environ | self.environment,
            check=True,
            **options,
        )


@contextmanager
def sides():
    """Yield the release and this checkout."""
    with tempfile.TemporaryDirectory() as folder:
        tree, archive = Path(folder, "release"), Path(folder, "release.tar")
        subprocess.run(["git", "archive", "-o", archive, RELEASE], cwd=_CHECKOUT, check=True)
        with tarfile.open(archive) as files:
            files.extractall(tree, filter="data")
        (package := tree / "speechnorms").mkdir()
        (package / "__init__.py").touch()
        for name in ("analysis", "collector", "hit_templates", "migrations"):
            (package / name).symlink_to(tree / name)
        both = Side(RELEASE, tree), Side("now", _CHECKOUT)
        for side in both:  # Neither side compiles its source on the clock.
            side.run("-m", "compileall", "-q", "analysis", "collector", "migrations")
        yield both


def main():
    benchmark, *arguments = sys.argv[1:]
    # The sides run in different folders, so paths must be absolute.
    arguments = [Path(each).resolve() if Path(each).exists() else each for each in arguments]
    with sides() as both:
        for side in both:
            print(f"\n{side.name}", flush=True)
            side.run("-m", f"tests.benchmarks.{benchmark}", *arguments)


if __name__ == "__main__":
    main()
