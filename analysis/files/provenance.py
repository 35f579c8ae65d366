"""The record, beside every table, of what made it."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from importlib import metadata
from pathlib import Path
from typing import Any, TypeVar

from speechnorms.analysis.files.s3 import S3Path

_Table = TypeVar("_Table", Path, S3Path)


@dataclass(frozen=True, kw_only=True)
class Provenance:
    command: str  # "measure"
    settings: Mapping[str, Any]
    inputs: Mapping[str, str]  # file name to SHA-256
    seed: int | None = None  # None where nothing is random
    simulated: bool = False  # true if any row comes from a simulated speaker
    outputs: tuple[str, ...] = ()  # the files that the command wrote
    version: str = field(default_factory=lambda: metadata.version("speechnorms"))

    def as_json(self) -> str:
        return json.dumps(asdict(self), indent=2) + "\n"


def provenance_path(table: _Table) -> _Table:
    """`features.csv` has its record in `features.provenance.json`."""
    return table.with_name(f"{table.stem}.provenance.json")
