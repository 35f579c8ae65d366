"""Moving an acknowledged take from chunks in the database to a FLAC file, and reading it back."""

import hashlib
import io
from collections.abc import Sequence

import numpy as np
import soundfile
from sqlalchemy import Connection, bindparam, delete, select, update
from sqlalchemy.orm import Session

from speechnorms.analysis.errors import SpeechnormsError
from speechnorms.collector.limits import MAX_CHUNK_BYTES, MAX_CHUNK_S
from speechnorms.collector.models import Chunk, Take
from speechnorms.collector.store.storage import Storage

_CHUNKS = (
    select(Chunk.number, Chunk.pcm)
    .where(Chunk.take_id == bindparam("take_id"))
    .where(Chunk.number >= bindparam("start"), Chunk.number < bindparam("stop"))
    .order_by(Chunk.number)
)


class DamagedTake(SpeechnormsError):
    """Any failure of one take, as opposed to an outage of the storage."""

    def __init__(self, take: Take, fault: str) -> None:
        super().__init__(f"The take {take.storage_key} is {fault}. Restore it from a backup.")
        self.fault = fault


class ErasedTake(DamagedTake):
    """Its speaker withdrew after the take was read from the database."""


def samples_of(pcm: bytes) -> np.ndarray:
    return np.frombuffer(pcm, "<i2") / np.float32(32768)


def chunk_bytes(rate_hz: int, chunk_s: float = MAX_CHUNK_S) -> int:
    """Give the size of a full chunk of 16-bit mono sound."""
    return min(2 * int(chunk_s * rate_hz), MAX_CHUNK_BYTES)


def chunked(samples: np.ndarray, rate_hz: int, chunk_s: float = MAX_CHUNK_S) -> list[bytes]:
    """Cut a take into chunks, by default the longest that the server accepts."""
    pcm = np.clip(np.round(samples * 32768), -32768, 32767).astype("<i2").tobytes()
    size = chunk_bytes(rate_hz, chunk_s)
    return [pcm[start : start + size] for start in range(0, len(pcm), size)]


def file_take(session: Session, storage: Storage, take: Take) -> None:
    """Store a take's file, and delete its chunks only once the file decodes to them.

    This is safe to run twice, or in two processes at once.
    """
    try:
        storage.put(take.storage_key, read_flac(session, storage, take))
        stored = storage.get(take.storage_key)
    except (OSError, ErasedTake):
        if not _is_erased(session, take):
            raise
        storage.erase(take.visit_id)
        return
    if pcm_sha256([_decoded(take, stored)]) != take.pcm_sha256:
        raise DamagedTake(take, "damaged")
    sha256 = hashlib.sha256(stored).hexdigest()
    session.execute(update(Take).filter_by(id=take.id).values(file_sha256=sha256))
    session.execute(delete(Chunk).where(Chunk.take_id == take.id))
    session.commit()
    # The file may have been stored just after a withdrawal erased the visit's files.
    if _is_erased(session, take):
        storage.erase(take.visit_id)


def read_flac(session: Session, storage: Storage, take: Take) -> bytes:
    """Read an acknowledged take as FLAC, filed or not, and check it against its checksum.

    Raises DamagedTake if this take fails, and OSError only if the whole storage is down.
    """
    pcm = _unfiled_pcm(session, take)
    return _encoded(take, pcm) if pcm else _read_file(session, storage, take)


def read_samples(session: Session, storage: Storage, take: Take) -> np.ndarray:
    """Read an acknowledged take at its own rate, with full scale at 1. It fails as `read_flac`."""
    pcm = _unfiled_pcm(session, take)
    return samples_of(pcm or _decoded(take, _read_file(session, storage, take)))


def _unfiled_pcm(session: Session, take: Take) -> bytes | None:
    if take.file_sha256:
        return None
    chunks = read_chunks(session, take.id, 0, take.n_chunks or 0)
    return b"".join(chunks) if pcm_sha256(chunks) == take.pcm_sha256 else None


def _read_file(session: Session, storage: Storage, take: Take) -> bytes:
    # The take may have been filed since it was read.
    sha256 = take.file_sha256 or session.scalar(select(Take.file_sha256).filter_by(id=take.id))
    try:
        if sha256 and hashlib.sha256(flac := storage.get(take.storage_key)).hexdigest() == sha256:
            return flac
        fault = "damaged" if sha256 else "damaged in the database"
    except FileNotFoundError:
        fault = "missing"
    except OSError as error:
        storage.check()
        fault = f"unreadable ({error.strerror or error})"
    raise ErasedTake(take, "erased") if _is_erased(session, take) else DamagedTake(take, fault)


def decode(flac: bytes) -> bytes:
    samples, _ = soundfile.read(io.BytesIO(flac), dtype="int16")
    return bytes(samples.astype("<i2", copy=False).tobytes())


def _encode(pcm: bytes, rate_hz: int) -> bytes:
    """Encode with FFmpeg, since libsndfile refuses nine in ten of the rates above 65,535 Hz."""
    import av  # Most commands encode nothing, and start sooner without it.

    samples = np.frombuffer(pcm, "<i2")[np.newaxis]
    frame = av.AudioFrame.from_ndarray(samples, format="s16", layout="mono")
    frame.sample_rate = rate_hz
    flac = io.BytesIO()
    # With `bitexact` the file names no version of FFmpeg, so all nodes write the same bytes.
    options = {"fflags": "+bitexact", "metadata_header_padding": "0"}
    with av.open(flac, "w", format="flac", container_options=options) as container:
        stream = container.add_stream("flac", rate=rate_hz, layout="mono", format="s16")
        container.mux([*stream.encode(frame), *stream.encode(None)])
    return flac.getvalue()


def _encoded(take: Take, pcm: bytes) -> bytes:
    try:
        return _encode(pcm, take.rate_hz)
    except Exception as error:  # FFmpeg's errors are of many classes.
        raise DamagedTake(take, "damaged in the database") from error


def _decoded(take: Take, flac: bytes) -> bytes:
    try:
        return decode(flac)
    except (soundfile.LibsndfileError, ValueError, MemoryError) as error:
        raise DamagedTake(take, "damaged") from error


def _is_erased(session: Session, take: Take) -> bool:
    return session.scalar(select(Take.id).filter_by(id=take.id)) is None


def read_chunks(session: Session | Connection, take_id: str, start: int, stop: int) -> list[bytes]:
    """The chunks numbered from `start` to before `stop`, as far as the first gap."""
    rows = session.execute(_CHUNKS, {"take_id": take_id, "start": start, "stop": stop})
    return [pcm for expected, (number, pcm) in enumerate(rows, start) if number == expected]


def pcm_sha256(chunks: Sequence[bytes]) -> str:
    digest = hashlib.sha256()
    for chunk in chunks:
        digest.update(chunk)
    return digest.hexdigest()
