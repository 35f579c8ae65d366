"""The cache that hands on what a server has measured of a corpus's takes."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from sqlalchemy import select
from sqlalchemy.orm import Session

from speechnorms.analysis.jobs import cache
from speechnorms.collector.export.manifest import Row
from speechnorms.collector.models import Measurement, Take

_TAKES_PER_QUERY = 500


def cache_writer(
    session: Session, takes: Sequence[tuple[Take, Row]]
) -> Callable[[Path], None] | None:
    """Give a function that writes the cache of just these takes, or None if none is measured."""
    rows = {take.id: row for take, row in takes}
    ids = [each for each in session.scalars(select(Measurement.take_id)) if each in rows]
    stored = select(Measurement.take_id, Measurement.packed)

    def recordings() -> Iterator[tuple[str, str, bytes]]:
        for start in range(0, len(ids), _TAKES_PER_QUERY):
            some = Measurement.take_id.in_(ids[start : start + _TAKES_PER_QUERY])
            for take_id, packed in session.execute(stored.where(some)):
                if packed:
                    yield rows[take_id]["sha256"], rows[take_id]["speaker"], packed

    return (lambda file: cache.unpack(recordings(), file)) if ids else None
