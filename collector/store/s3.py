"""A study's takes in an S3 bucket. The endpoint and credentials are found as boto3 finds them."""

import errno
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import Any

import botocore.session
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError
from botocore.loaders import create_loader

from speechnorms.collector.store.environment import ConfigurationError
from speechnorms.collector.store.storage import Put

_CONFIG = Config(
    # A take waits safely in the database, so giving up early costs nothing.
    connect_timeout=2,
    read_timeout=5,
    retries={"mode": "standard", "total_max_attempts": 2},
    max_pool_connections=32,
    # Some stores refuse boto3's own checksums, and every take is checked against ours.
    request_checksum_calculation="when_required",
    response_checksum_validation="when_required",
)
# Loading S3's API description takes most of a client's start, so a process does it once.
_DESCRIPTIONS = create_loader()


class S3Storage:
    """A Storage under `prefix`, which ends in a slash. Making one does not call the store."""

    def __init__(self, bucket: str, prefix: str) -> None:
        self._bucket, self._prefix = bucket, prefix
        try:
            self._client = _session().create_client("s3", config=_CONFIG)
        except BotoCoreError as error:
            raise ConfigurationError(f"S3 cannot be used: {error}") from None
        except ValueError:
            raise ConfigurationError(
                "AWS_ENDPOINT_URL_S3 or AWS_ENDPOINT_URL must look like https://host:port, and "
                "AWS_DEFAULT_REGION like eu-west-1. Correct the one that is set, or unset it."
            ) from None

    def put(self, key: str, content: bytes) -> None:
        with self._translated():
            for rest_s in (0.1, 0.5, None):
                try:
                    self._client.put_object(**self._at(key), Body=content, IfNoneMatch="*")
                    return
                except ClientError as error:
                    if _status(error) == 412:  # The object exists already.
                        return
                    # 409 means that another writer is storing it.
                    if _status(error) != 409 or rest_s is None:
                        raise
                    time.sleep(rest_s)

    def putting(self) -> AbstractContextManager[Put]:
        return nullcontext(self.put)

    def get(self, key: str) -> bytes:
        with self._translated():
            return self._client.get_object(**self._at(key))["Body"].read()

    def link(self, key: str, path: Path) -> bool:
        return False

    def erase(self, visit_id: str) -> None:
        with self._translated():
            for page in self._versions(Prefix=f"{self._prefix}{visit_id}/"):
                for kind in ("Versions", "DeleteMarkers", "Contents"):
                    for found in page.get(kind, []):
                        which = {k: found[k] for k in ("Key", "VersionId") if found.get(k)}
                        self._client.delete_object(Bucket=self._bucket, **which)

    def visit_ids(self) -> set[str]:
        with self._translated():
            return {
                folder["Prefix"].removeprefix(self._prefix).rstrip("/")
                for page in self._versions(Prefix=self._prefix, Delimiter="/")
                for folder in page.get("CommonPrefixes", [])
            }

    def keys(self) -> Iterator[str]:
        with self._translated():
            for page in self._pages("list_objects_v2", Prefix=self._prefix):
                for found in page.get("Contents", []):
                    yield found["Key"].removeprefix(self._prefix)

    def check(self) -> None:
        with self._translated():
            self._client.list_objects_v2(Bucket=self._bucket, Prefix=self._prefix, MaxKeys=1)

    def _at(self, key: str) -> dict[str, str]:
        return {"Bucket": self._bucket, "Key": self._prefix + key}

    def _versions(self, **request: str) -> list[dict[str, Any]]:
        try:
            return list(self._pages("list_object_versions", **request))
        except ClientError as error:
            if _status(error) != 501:  # A store that keeps no versions answers 501.
                raise
            return list(self._pages("list_objects_v2", **request))

    def _pages(self, operation: str, **request: str) -> Iterator[dict[str, Any]]:
        return self._client.get_paginator(operation).paginate(Bucket=self._bucket, **request)

    @contextmanager
    def _translated(self) -> Iterator[None]:
        try:
            yield
        except (BotoCoreError, ClientError) as error:
            # A missing bucket is a 404 too, but says nothing of the take.
            missing = isinstance(error, self._client.exceptions.NoSuchKey)
            number = errno.ENOENT if missing else errno.EIO  # ENOENT makes a FileNotFoundError
            raise OSError(number, str(error), f"s3://{self._bucket}") from None


def _session() -> botocore.session.Session:
    """A new session reads the endpoint and credentials from the environment as it now is."""
    session = botocore.session.get_session()
    session.register_component("data_loader", _DESCRIPTIONS)
    return session


def _status(error: ClientError) -> int:
    return error.response["ResponseMetadata"]["HTTPStatusCode"]
