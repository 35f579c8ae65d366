"""Storing the chunks of a take. Most requests are these, so each costs two statements."""

import zlib
from http import HTTPStatus
from typing import NamedTuple

import numpy as np
from sqlalchemy import Connection, bindparam, insert, select
from sqlalchemy.exc import IntegrityError

from speechnorms.collector import limits
from speechnorms.collector.errors import RequestRefused, conflict
from speechnorms.collector.models import Chunk, Take, Token
from speechnorms.collector.store.archive import chunk_bytes, read_chunks
from speechnorms.collector.study.secret import hashed

_takes, _tokens = Take.__table__.c, Token.__table__.c
_FIND = select(_takes.rate_hz, _takes.finished_at.is_not(None)).where(
    _takes.id == bindparam("take_id"),
    _takes.visit_id == _tokens.visit_id,
    _tokens.sha256 == bindparam("token"),
)
_INSERT = insert(Chunk)
_CROWD = 50  # speakers at one node


class ChunkTarget(NamedTuple):
    take_id: str
    rate_hz: int
    is_finished: bool


def find_target(connection: Connection, token: str, take_id: str) -> ChunkTarget | None:
    """Find a take in the token's visit, or None. After a withdrawal, the visit has no takes."""
    row = connection.execute(_FIND, {"take_id": take_id, "token": hashed(token)}).first()
    return None if row is None else ChunkTarget(take_id, *row)


def min_chunk_s(n_speakers: int) -> float:
    """Give the shortest chunk that a page should send. A crowd is asked for fewer requests."""
    return limits.MAX_CHUNK_S if n_speakers >= _CROWD else limits.MIN_CHUNK_S


def unpack(packed: bytes) -> bytes:
    """Undo the lossless packing of `packing.js`. Bytes after the zlib stream are padding."""
    most = min(limits.MAX_CHUNK_BYTES, limits.MAX_PACKING_RATIO * len(packed))
    stream = zlib.decompressobj()
    try:
        planes = stream.decompress(packed, most + 1)
    except zlib.error:
        planes = b""
    if len(planes) > most:
        raise _too_large(
            f"A packed chunk holds at most {limits.MAX_CHUNK_BYTES} bytes, and at most "
            f"{limits.MAX_PACKING_RATIO} times its own size. Pad it with zeros, or send less."
        )
    if not stream.eof or len(planes) % 2:
        raise _bad_chunk("A packed chunk is one whole zlib stream, with two bytes for each sample.")
    low, high = np.frombuffer(planes, np.uint8).reshape(2, -1).astype(np.uint16)
    zigzag = low | high << 8
    differences = (zigzag >> 1) ^ -(zigzag & 1)
    return np.cumsum(differences, dtype=np.uint16).astype("<u2").tobytes()


def add_chunk(connection: Connection, take: ChunkTarget, number: int, pcm: bytes) -> bool:
    """Store a chunk, and return whether it is now stored and its take is still open."""
    if number >= limits.MAX_CHUNKS or len(pcm) > chunk_bytes(take.rate_hz):
        raise _too_large(
            f"A take has at most {limits.MAX_CHUNKS} chunks, each of at most "
            f"{limits.MAX_CHUNK_S} s and {limits.MAX_CHUNK_BYTES} bytes."
        )
    if not pcm or len(pcm) % 2:
        raise _bad_chunk("A chunk holds one or more whole 16-bit samples.")
    if take.is_finished:
        return False  # This is a late copy of a chunk that is stored already.
    try:
        connection.execute(_INSERT, {"take_id": take.take_id, "number": number, "pcm": pcm})
    except IntegrityError:  # The chunk is a repeat, or the take was erased just now.
        stored = read_chunks(connection, take.take_id, number, number + 1)
        if stored and stored != [pcm]:
            raise conflict(f"Chunk {number} is here already, with other sound.") from None
        return bool(stored)
    return True


def _too_large(message: str) -> RequestRefused:
    return RequestRefused(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, "too_large", message)


def _bad_chunk(message: str) -> RequestRefused:
    return RequestRefused(HTTPStatus.UNPROCESSABLE_ENTITY, "bad_chunk", message)
