"""Moving an acknowledged take from chunks in the database to a FLAC file, and reading it back."""

import hashlib
import io

import numpy as np
import soundfile
from sqlalchemy import delete, select, update
from sqlalchemy.orm import Session

from speechnorms.analysis.errors import SpeechnormsError
from speechnorms.collector.models import Chunk, Take
from speechnorms.collector.store.storage import Storage
from speechnorms.collector.visiting.chunks import pcm_sha256, read_chunks


class DamagedTake(SpeechnormsError):
    def __init__(self, take: Take) -> None:
        super().__init__(
            f"{take.storage_key} is missing from the study's audio, or differs from what was "
            "recorded. Restore it from a backup."
        )


class ErasedTake(DamagedTake):
    """Its speaker withdrew after the take was read from the database."""


def samples_of(pcm: bytes) -> np.ndarray:
    return np.frombuffer(pcm, "<i2").astype(np.float32) / 32768


def file_take(session: Session, storage: Storage, take: Take) -> None:
    """Safe to run twice or at once: the chunks go only after the stored file decodes to them."""
    try:
        storage.put(take.storage_key, read_flac(session, storage, take))
        stored = storage.get(take.storage_key)
    except (OSError, ErasedTake):
        if not _is_erased(session, take):
            raise
        storage.erase(take.visit_id)
        return
    if pcm_sha256([decode(stored)]) != take.pcm_sha256:
        raise DamagedTake(take)
    sha256 = hashlib.sha256(stored).hexdigest()
    session.execute(update(Take).filter_by(id=take.id).values(file_sha256=sha256))
    session.execute(delete(Chunk).where(Chunk.take_id == take.id))
    session.commit()
    if _is_erased(session, take):  # the file may have come after the withdrawal swept storage
        storage.erase(take.visit_id)


def read_flac(session: Session, storage: Storage, take: Take) -> bytes:
    """An acknowledged take as FLAC, filed or not, checked against its checksum."""
    sha256 = take.file_sha256
    if sha256 is None:
        chunks = read_chunks(session, take.id, 0, take.n_chunks or 0)
        if pcm_sha256(chunks) == take.pcm_sha256:
            return _encode(b"".join(chunks), take.rate_hz)
        sha256 = session.scalar(select(Take.file_sha256).filter_by(id=take.id))  # filed meanwhile
    try:
        flac = storage.get(take.storage_key)
    except FileNotFoundError:
        flac = b""
    if hashlib.sha256(flac).hexdigest() != sha256:
        raise ErasedTake(take) if _is_erased(session, take) else DamagedTake(take)
    return flac


def read_samples(session: Session, storage: Storage, take: Take) -> np.ndarray:
    """An acknowledged take at its own rate, with full scale at 1."""
    return samples_of(decode(read_flac(session, storage, take)))


def _is_erased(session: Session, take: Take) -> bool:
    return session.scalar(select(Take.id).filter_by(id=take.id)) is None


def decode(flac: bytes) -> bytes:
    samples, _ = soundfile.read(io.BytesIO(flac), dtype="int16")
    return bytes(samples.astype("<i2").tobytes())


def _encode(pcm: bytes, rate_hz: int) -> bytes:
    flac = io.BytesIO()
    soundfile.write(flac, np.frombuffer(pcm, "<i2"), rate_hz, format="FLAC", subtype="PCM_16")
    return flac.getvalue()
