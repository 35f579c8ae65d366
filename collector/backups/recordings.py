"""The acknowledged takes of a study or of a backup: reading, checking and copying them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

from sqlalchemy import Engine, select
from sqlalchemy.orm import Session, lazyload, load_only

from speechnorms.analysis.progress import working
from speechnorms.collector.models import Take
from speechnorms.collector.store.archive import DamagedTake, ErasedTake
from speechnorms.collector.store.parallel import flac_reader, map_in_threads
from speechnorms.collector.store.storage import Storage


@dataclass(frozen=True)
class Recordings:
    engine: Engine
    storage: Storage

    def acknowledged(self) -> list[Take]:
        """List the takes, loading only columns that an older backup's schema has too."""
        needed = load_only(
            Take.visit_id, Take.rate_hz, Take.n_chunks, Take.pcm_sha256, Take.file_sha256
        )
        takes = select(Take).where(Take.finished_at.is_not(None)).order_by(Take.visit_id, Take.id)
        with working("Listing takes"), Session(self.engine) as session:
            return list(session.scalars(takes.options(needed, lazyload("*"))))

    @cached_property
    def flac(self) -> Callable[[Take], bytes]:
        return flac_reader(self.engine, self.storage)

    def faults(self, takes: Sequence[Take]) -> dict[str, str]:
        """Name the fault of each take that does not match its checksum, by its storage key."""
        found = zip(takes, map_in_threads(self._fault, takes, "Checking"), strict=True)
        return {take.storage_key: fault for take, fault in found if fault}

    def copy(self, takes: Sequence[Take], target: Storage) -> list[Take]:
        """Copy the takes that match their checksums, and return the others."""

        def is_copied(take: Take) -> bool:
            try:
                flac = self.flac(take)
            except DamagedTake:
                return False
            put(take.storage_key, flac)
            return True

        with target.putting() as put:
            copied = map_in_threads(is_copied, takes, "Copying")
        return [take for take, done in zip(takes, copied, strict=True) if not done]

    def _fault(self, take: Take) -> str | None:
        try:
            self.flac(take)
        except ErasedTake:
            pass
        except DamagedTake as error:
            return error.fault
        return None


def without_file(storage: Storage, takes: Sequence[Take]) -> list[Take]:
    """The filed takes that have no file in `storage`."""
    with working("Listing files"):
        keys = set(storage.keys())
    return [take for take in takes if take.file_sha256 and take.storage_key not in keys]
