"""Taking back the results, and the files behind them, that rest on a visit no longer to be used."""

import json
import secrets
import shutil
import time
from collections.abc import Collection, Mapping, Set
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from filelock import FileLock, Timeout
from flask import current_app
from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from speechnorms.analysis.files.atomic import write_privately
from speechnorms.collector.models import (
    IMPORTED_NORMS,
    OWN_NORMS,
    WORDS_PREFIX,
    Measurement,
    Result,
    ResultFile,
    Speaker,
    Take,
    Visit,
)
from speechnorms.collector.review.decision import (
    IS_BARRED,
)
from speechnorms.collector.store import database
from speechnorms.collector.study.secret import hashed

IS_WORDS = Result.name.startswith(WORDS_PREFIX)
IS_REPORT = Result.name.not_in([OWN_NORMS, IMPORTED_NORMS]) & ~IS_WORDS
WORK_HOME = "speechnorms.work_home"  # The app keeps the path of its work folders under this key.
_YIELDS_WITHIN_S = 30  # A server stops its work within a second or two of a withdrawal.


def barred_visits(session: Session, among: Collection[str] | None = None) -> set[str]:
    """The visits that were withdrawn, returned, rejected or held."""
    barred = select(Visit.id).where(IS_BARRED)
    return set(session.scalars(barred if among is None else barred.where(Visit.id.in_(among))))


def retract_measurements(session: Session) -> None:
    """Delete what was measured of barred visits. After a withdrawal it has gone with the takes."""
    theirs = select(Take.id).where(Take.visit_id.in_(select(Visit.id).where(IS_BARRED)))
    is_theirs = Measurement.take_id.in_(theirs)
    if session.scalar(select(Measurement.take_id).where(is_theirs).limit(1)):
        database.advisory_lock(session, "withdrawal")
        session.execute(delete(Measurement).where(is_theirs))
    session.commit()


def retract_results(session: Session) -> None:
    """Delete the results that rest on a barred visit, without committing. Norms are then owed."""
    barred = barred_visits(session)
    withdrawn = select(Speaker.pseudonym).where(Speaker.withdrawn_at.is_not(None))
    results = select(Result.name, Result.visit_ids, Result.name.in_(withdrawn))
    names = [n for n, ids, is_gone in session.execute(results) if is_gone or barred & set(ids)]
    if OWN_NORMS in names:
        norms = session.get_one(Result, OWN_NORMS, populate_existing=True)
        # A patient's report quotes the limits.
        scored = Result.summary["norms"].as_string() == OWN_NORMS
        session.execute(delete(Result).where(IS_REPORT, scored))
        session.execute(delete(ResultFile).filter_by(result_name=OWN_NORMS))
        norms.made, norms.made_at, norms.visit_ids = None, None, []
        norms.summary = {"is_retracted": True}
        norms.want(secrets.token_hex(8))
    if names:
        session.execute(delete(Result).where(IS_REPORT | IS_WORDS, Result.name.in_(names)))


def restart_unmade_norms(session: Session) -> None:
    """Ask anew for norms that failed or are under way, since an error may quote anyone's answer."""
    norms = session.get(Result, OWN_NORMS, populate_existing=True)
    if norms and norms.made != norms.wanted:
        norms.want(secrets.token_hex(8))


def retract(session: Session, *, wait: bool = True) -> None:
    """Remove barred visits from the results, and from this machine's work folders.

    A folder that a server is working in is waited for, or else left for a later call.
    """
    if session.scalar(select(Result.name).limit(1)):
        database.advisory_lock(session, "withdrawal")
        retract_results(session)
    folders = [WorkFolder(path) for path in current_app.extensions[WORK_HOME].glob("*/")]
    barred = barred_visits(session) if any(folder.visits for folder in folders) else set()
    session.commit()  # No transaction stays open while we wait.
    give_up_at_s = time.monotonic() + _YIELDS_WITHIN_S
    for folder in folders:
        while barred & folder.visits.keys():
            with suppress(Timeout), folder.lock(timeout_s=0.1):
                folder.sweep(barred)
            if not wait:
                break
            if time.monotonic() > give_up_at_s:
                raise TimeoutError(f"a server is still working in {folder.path}")


@dataclass(frozen=True)
class WorkFolder:
    """Where one result is made. It holds a corpus and measurements, which only save time."""

    path: Path

    @classmethod
    def of(cls, name: str) -> Self:
        # An emptied folder stays, so it must not bear a patient's pseudonym.
        home = current_app.extensions[WORK_HOME].absolute()
        return cls(home / (name if name == OWN_NORMS else hashed(name)[:16]))

    @property
    def features(self) -> Path:
        return self.path / "features.csv"

    @property
    def corpus(self) -> Path:
        return self.path / "corpus"

    @property
    def cache(self) -> Path:
        from speechnorms.analysis.jobs.cache import SUFFIX  # No speaker's request needs this.

        return self.features.with_suffix(SUFFIX)

    @property
    def visits(self) -> dict[str, str]:
        """The visits of which the folder may hold something, each with its speaker."""
        try:
            return json.loads((self.path / "visits.json").read_bytes())
        except FileNotFoundError:
            return {}

    def lock(self, *, timeout_s: float) -> FileLock:
        for folder in (self.path.parent.parent, self.path.parent, self.path):
            folder.mkdir(mode=0o700, exist_ok=True)
        return FileLock(self.path / "lock", timeout=timeout_s)

    def admit(self, visits: Mapping[str, str]) -> None:
        """Note these visits. Hold the lock, and call this before anything of them is written."""
        self._list({**self.visits, **visits})

    def sweep(self, barred: Set[str]) -> None:
        """Remove all but the other speakers' cached values. Hold the lock."""
        from speechnorms.analysis.jobs.cache import forget_speakers

        visits = self.visits
        forget_speakers(self.cache, {visits[visit_id] for visit_id in barred & visits.keys()})
        self._remove_all_but(self.cache)
        self._list({visit_id: each for visit_id, each in visits.items() if visit_id not in barred})

    def empty(self) -> None:
        """Remove everything. Hold the lock."""
        self._remove_all_but()
        self._list({})

    def _remove_all_but(self, *kept: Path) -> None:
        for path in set(self.path.iterdir()) - {*kept, self.path / "lock"}:
            if path.is_dir():
                shutil.rmtree(path)
            elif path.name != "visits.json":
                path.unlink()

    def _list(self, visits: Mapping[str, str]) -> None:
        write_privately(self.path / "visits.json", json.dumps(visits).encode())
