"""What a study holds in either mode, seen without opening it, which would tidy up."""

import os
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import boto3
import psycopg

from speechnorms.collector.models import Base
from tests.collector.helpers import eventually


def everything(folder):
    """The names and bytes of all that is in a folder."""
    return b"".join(
        str(path.relative_to(folder)).encode() + (path.read_bytes() if path.is_file() else b"")
        for path in folder.rglob("*")
    )


def all_stored(study):
    """Every byte of a local study's data; every row and object of a shared one's."""
    if not _is_shared():
        return everything(study.data_folder)
    with psycopg.connect(os.environ["SPEECHNORMS_DATABASE_URL"]) as connection:
        tables = [connection.execute(f"TABLE {name}").fetchall() for name in Base.metadata.tables]
    values = [value for rows in [*tables, stored_files(study).items()] for r in rows for value in r]
    return b"".join(v if isinstance(v, bytes) else str(v).encode() for v in values)


def stored_files(study):
    """The takes' files, by storage key."""
    if _is_shared():
        return {key: found.get()["Body"].read() for key, found in _objects().items()}
    paths = study.data_folder.glob("audio/*/[!.]*")
    return {f"{path.parent.name}/{path.name}": path.read_bytes() for path in paths}


def tamper(study, key, content):
    """Replace a take's file, or with None remove it."""
    path = study.data_folder / "audio" / key
    if content is None:
        (_objects()[key].delete if _is_shared() else path.unlink)()
    elif _is_shared():
        _objects()[key].put(Body=content)
    else:
        path.write_bytes(content)


def meanwhile(call):
    """Start `call` in a thread. Returns its future once it has ended or is waiting for a lock."""
    pool = ThreadPoolExecutor(1)
    other = pool.submit(call)
    pool.shutdown(wait=False)
    eventually(lambda: other.done() or (_is_shared() and _is_waiting()))
    return other


def _is_waiting():
    waiting = (
        "SELECT 1 FROM pg_stat_activity "
        "WHERE datname = current_database() AND wait_event_type = 'Lock'"
    )
    with psycopg.connect(os.environ["SPEECHNORMS_DATABASE_URL"]) as connection:
        return connection.execute(waiting).rowcount > 0


def _is_shared():
    return "SPEECHNORMS_DATABASE_URL" in os.environ


@cache
def _s3(endpoint):
    return boto3.Session().resource("s3", endpoint_url=endpoint)


def _objects():
    bucket = _s3(os.environ["AWS_ENDPOINT_URL"]).Bucket(
        os.environ["SPEECHNORMS_STORAGE_URL"].split("/")[2]
    )
    takes = (found for found in bucket.objects.all() if "/withdrawn/" not in found.key)
    return {"/".join(found.key.split("/")[-2:]): found for found in takes}
