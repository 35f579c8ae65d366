"""Making every node and command use the storage and the secret that the database names."""

import re
from contextlib import suppress
from pathlib import Path
from typing import Literal

from sqlalchemy import Connection, insert, select
from sqlalchemy.orm import Session

from speechnorms.collector.errors import DataLost
from speechnorms.collector.models import Deployment, EarlierLink, RetiredSecret, Speaker, Visit
from speechnorms.collector.store import database, integrity
from speechnorms.collector.store.environment import (
    STORAGE_URL,
    Bucket,
    ConfigurationError,
    Environment,
)
from speechnorms.collector.store.integrity import DatabaseGuard
from speechnorms.collector.store.storage import Storage
from speechnorms.collector.study.secret import (
    SECRET,
    SECRET_FILE,
    WrongSecret,
    derived_key,
    hashed,
    link_key,
    read_secret,
)

Purpose = Literal["serve", "command", "restore", "rotate"]
_CURRENT = select(Deployment.folder, Deployment.secret_digest)


def refuse_lost_rows(
    connection: Connection, guard: DatabaseGuard, bucket: Bucket, folder: Path
) -> None:
    """Refuse a shared study whose database has no visits though its bucket has takes."""
    integrity.refuse_unfinished_restore(connection, folder)
    if integrity.has_visits(connection):
        return
    own = integrity.deployment_row(connection).get("folder")
    with suppress(OSError):  # If the database is new, `join` refuses a bucket that is down.
        # The database is asked again, in case the first visit and its take came meanwhile.
        if (found := folders_with_takes(bucket, own)) and not integrity.has_visits(connection):
            raise guard.lost(f"has no visits, though {bucket.url}{found[0]}/ holds takes")


def folders_with_takes(bucket: Bucket, only: str | None = None) -> list[str]:
    """List the folders under the bucket's prefix in which some database has filed takes."""
    names = [only] if only else sorted(storage_in(bucket, None).visit_ids())
    ours = [name for name in names if re.fullmatch("[0-9a-f]{16}", name)]
    return [name for name in ours if integrity.holds_takes(storage_in(bucket, name))]


def storage_in(bucket: Bucket, folder: str | None) -> Storage:
    from speechnorms.collector.store.s3 import S3Storage

    return S3Storage(bucket.name, f"{bucket.prefix}{folder}/" if folder else bucket.prefix)


def withdrawn_list_in(bucket: Bucket, folder: str | None) -> Storage:
    """Give one database's list of withdrawals, or the folder of all. It outlives the audio's."""
    return storage_in(bucket, f"withdrawn/{folder}" if folder else "withdrawn")


def inherit_withdrawals(bucket: Bucket, folder: str) -> None:
    """Copy the lists of the prefix's other databases. A trial restore never changes theirs."""
    own, listed = withdrawn_list_in(bucket, folder), withdrawn_list_in(bucket, None).keys()
    for key in {each.partition("/")[2] for each in listed}:
        own.put(key, b"")


def join(session: Session, environment: Environment, folder: Path, purpose: Purpose) -> Deployment:
    """Record the storage and secret of the first process to open the study, and refuse others."""
    database.advisory_lock(session, "deployment")
    bucket = environment.bucket
    deployment = session.scalar(select(Deployment)) or _new_deployment(session, bucket)
    if bucket and deployment.storage_url != bucket.url:
        raise ConfigurationError(
            f"This database's takes are in {deployment.storage_url}, but {STORAGE_URL} is "
            f"{bucket.url}. Give every node the same value, and each study its own database."
        )
    if purpose != "rotate":
        _check_secret(session, deployment, environment, folder, purpose)
    session.commit()
    return deployment


def check_current(session: Session, deployment_folder: str, secret: str, folder: Path) -> None:
    """Refuse a process whose secret or database has been replaced since it started."""
    found = session.execute(_CURRENT).first()
    if found is None or found.folder != deployment_folder:
        raise database.current_guard().lost("was emptied or replaced while it was in use")
    if found.secret_digest != digest_of(secret):
        raise DataLost(
            f"The study in {folder} has another secret than this process. If the secret was "
            f"replaced, start again with the new one. If the study is served with {SECRET}, set it."
        )


def digest_of(secret: str) -> str:
    return derived_key(secret, "deployment")


def is_retired(session: Session, secret: str) -> bool:
    return session.get(RetiredSecret, digest_of(secret)) is not None


def keep_links(session: Session, secret: str) -> None:
    """Keep the withdrawal links that `secret` has made working without it.

    Only today's visits and patients are covered, so a leaked secret cannot make a later one's link.
    """
    names = select(Visit.id).union(select(Speaker.pseudonym).where(Speaker.is_patient))
    links = {hashed(link_key(secret, name)) for name in session.scalars(names)}
    known = set(session.scalars(select(EarlierLink.sha256)))
    session.add_all(EarlierLink(sha256=link) for link in links - known)


def wrong_secret(environment: Environment, folder: Path) -> WrongSecret:
    where = SECRET if environment.is_secret_given else folder / "data" / SECRET_FILE
    return WrongSecret(f"{where} is not the secret that this database was opened with", folder)


def _new_deployment(session: Session, bucket: Bucket | None) -> Deployment:
    if bucket is None:
        # SQLite has no lock to wait for, so another process may have added the row just now.
        row = insert(Deployment).values(folder="audio", storage_url="")
        session.execute(row.prefix_with("OR IGNORE"))
    else:
        try:  # The bucket is checked first, since a misspelt name would be recorded for good.
            storage_in(bucket, None).check()
        except OSError as error:
            raise ConfigurationError(
                f"{bucket.url} cannot be listed: {error.strerror}\n"
                f"Make the bucket, or correct {STORAGE_URL} or the AWS_ variables."
            ) from None
        session.add(Deployment(storage_url=bucket.url))
    return session.scalars(select(Deployment)).one()


def _check_secret(
    session: Session,
    deployment: Deployment,
    environment: Environment,
    folder: Path,
    purpose: Purpose,
) -> None:
    secret, is_given = environment.secret, environment.is_secret_given
    if purpose == "command" and deployment.secret_in_environment and not is_given:
        return  # Only the server was given the variable, and few commands use the secret.
    if is_retired(session, secret):
        raise DataLost(
            f"This secret has been replaced, and opens nothing. If you use {SECRET}, set it to the "
            f"new one. If not, `speechnorms restore BACKUP {folder}` takes the new one from a "
            "later backup, and if `rotate-secret` broke off, run that again."
        )
    is_accepted = deployment.secret_digest in (None, digest_of(secret))
    if environment.bucket is None:
        own = read_secret(folder / "data" / SECRET_FILE)
        # The variable may replace the file, but a command must not do so under a running server.
        may_replace = deployment.secret_in_environment is None or purpose == "serve"
        if may_replace and not deployment.secret_in_environment and own not in ("", secret):
            is_accepted |= deployment.secret_digest == digest_of(own)
            keep_links(session, own)
        if not is_accepted and not integrity.has_visits(session.connection()):
            if purpose == "command":
                return  # No link depends on the secret yet, but a running server may.
            is_accepted = True
    if not is_accepted:
        raise wrong_secret(environment, folder)
    deployment.secret_digest = digest_of(secret)
    if purpose == "serve" or (is_given and deployment.secret_in_environment is None):
        deployment.secret_in_environment = is_given
