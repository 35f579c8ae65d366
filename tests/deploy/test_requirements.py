"""The lock file of deployments agrees with pyproject.toml. If it does not, run `make lock`."""

import re
import tomllib
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[2]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
LOCK = (ROOT / "deploy/requirements.txt").read_text(encoding="utf-8").replace("\\\n", "")
LINES = [line for line in LOCK.splitlines() if not line.startswith("#")]


def test_the_lock_has_an_allowed_version_of_all_that_a_server_needs():
    pins = [Requirement(line.partition("--hash")[0].strip()) for line in LINES]
    extras = PROJECT["optional-dependencies"]
    for needed in map(Requirement, PROJECT["dependencies"] + extras["cluster"] + extras["mturk"]):
        locked = [pin for pin in pins if pin.name == canonicalize_name(needed.name)]
        versions = [each.version for pin in locked for each in pin.specifier]
        assert versions, f"{needed} is not locked. Run: make lock"
        assert all(each in needed.specifier for each in versions), f"{needed}. Run: make lock"


def test_the_lock_holds_only_versions_and_hashes_and_no_address():
    for line in LINES:
        assert re.fullmatch(r"[\w-]+==[\w.]+( ; [^/@]+?)?( +--hash=sha256:[0-9a-f]{64})+", line)
