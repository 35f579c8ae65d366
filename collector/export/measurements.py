"""The takes that a server measures ahead of need, and the cache that hands on their values."""

import hashlib
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import pandas as pd
from sqlalchemy import select
from sqlalchemy.orm import Session

from speechnorms.analysis.jobs import cache
from speechnorms.analysis.tables import write_table
from speechnorms.collector.export import folder
from speechnorms.collector.export.dictionary import dictionary
from speechnorms.collector.export.manifest import Row, manifest_rows
from speechnorms.collector.models import Measurement, Take, TaskVersion
from speechnorms.collector.runtime import open_study
from speechnorms.collector.store import archive

_TAKES_PER_QUERY = 500


def export_to_measure(study: Path | str, corpus: Path, take_ids: Collection[str]) -> dict[str, str]:
    """Write these takes as an export would describe them, and give their IDs by their paths.

    An export must also ask the platforms, name the tasks' versions for good and judge every visit.
    This does none of that, so it is quick in any study, and holds no lock that a speaker needs.
    """
    with open_study(study) as (session, runtime):
        takes = session.scalars(select(Take).where(Take.id.in_(take_ids))).all()
        names = {take.stimulus_digest: take.stimulus.task for take in takes}
        names |= {each.stimulus_digest: each.name for each in session.scalars(select(TaskVersion))}
        rows, copied = manifest_rows(session, runtime.study, takes, takes, names, {}), []
        corpus.mkdir()
        for take, row in zip(takes, rows, strict=True):
            with suppress(archive.DamagedTake):  # The researcher's own export reports it.
                flac = archive.read_flac(session, runtime.storage, take)
                row |= {"path": f"{take.id}.flac", "sha256": hashlib.sha256(flac).hexdigest()}
                (corpus / row["path"]).write_bytes(flac)
                copied.append((take, row))
        table = pd.DataFrame([row for _, row in copied])
        write_table(table, corpus / folder.MANIFEST)
        write_table(dictionary(runtime.study, table), corpus / folder.DICTIONARY)
        if write_cache := cache_writer(session, copied):
            # Under this name only its transcripts are reused, so no outdated value is kept.
            write_cache(corpus / f"earlier{cache.SUFFIX}")
        return {row["path"]: take.id for take, row in copied}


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
