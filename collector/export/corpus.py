"""Writing a corpus: audio files, their manifest, its documents and their checksums."""

import hashlib
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Literal, get_args

import pandas as pd
from sqlalchemy import ColumnElement, Select, select
from sqlalchemy.orm import Session, contains_eager, defer, joinedload

from speechnorms.analysis.errors import SpeechnormsError
from speechnorms.analysis.files.atomic import folder_if_used, sha256_of
from speechnorms.analysis.files.provenance import Provenance
from speechnorms.analysis.progress import counted, working
from speechnorms.analysis.startup import without_cycle_collection
from speechnorms.analysis.tables import write_table
from speechnorms.collector.export import bids, folder, measurements, patients, records
from speechnorms.collector.export.datasheet import RETURNS_UNKNOWN, datasheet
from speechnorms.collector.export.dictionary import dictionary
from speechnorms.collector.export.manifest import COLUMNS, Row, manifest_rows
from speechnorms.collector.models import ExportedVisit, Speaker, Stimulus, Take, Visit, VoiceDoubt
from speechnorms.collector.paying.reconcile import refresh_where_possible
from speechnorms.collector.recruiters.platform import PlatformError
from speechnorms.collector.review.decision import LABELS, returned_speakers
from speechnorms.collector.review.selection import REASONS, left_out
from speechnorms.collector.review.shared_audio import Doubt
from speechnorms.collector.review.summary import count_simulated
from speechnorms.collector.review.voices import voices
from speechnorms.collector.runtime import Runtime, open_study
from speechnorms.collector.store import archive
from speechnorms.collector.store.parallel import flac_reader, map_in_threads
from speechnorms.collector.study import Study
from speechnorms.collector.verdicts import duplicates, voiceprints


@dataclass(frozen=True, kw_only=True)
class Export:
    manifest: Path
    n_takes: int
    n_speakers: int
    n_unchecked: int  # exported, although the recogniser has not confirmed their words
    n_simulated_left_out: int  # speakers
    n_tasks_without_take: int  # steps that a speaker tried, with no take fit to use
    n_visits_left_out: dict[str, int]  # by their decision, such as "held"
    n_takes_in_doubt: int  # takes left out for sharing audio with another visit's
    n_returned: int  # speakers who returned the study, and whom `withdraw_returned` would erase
    edited_tasks: tuple[str, ...]  # the names given to tasks' later versions
    problems: tuple[str, ...]  # takes left out because their files are missing or damaged
    warnings: tuple[str, ...]  # what to settle before the corpus is shared
    take_ids: dict[str, str] = field(repr=False)  # by their paths in the manifest

    def __fspath__(self) -> str:
        """Let the analysis take this result for its corpus."""
        return str(self.manifest)


@dataclass(frozen=True, kw_only=True)
class _Options:
    all_takes: bool
    include_rehearsal: bool
    include_returned: bool
    layout: str


@dataclass(kw_only=True)
class _Selection:
    """The takes that could be exported, and which of them the options let in."""

    options: _Options
    takes: list[Take]  # They are in the order spoken.
    reasons: dict[str, str] = field(default_factory=dict)  # A default export omits these takes.
    also: Collection[str] = ()  # Takes that are omitted for these reasons go in all the same.

    def update(self, session: Session) -> None:
        """Read the decisions and withdrawals as they are now."""
        returned = self.options.include_returned
        self.reasons |= left_out(session, self.takes, include_returned=returned)

    def includes(self, take: Take) -> bool:
        reason = self.reasons.get(take.id)
        if reason is None or reason in self.also:
            return True
        return self.options.all_takes and not REASONS[reason].protects_voice


def export_corpus(
    study: Path | str,
    corpus: Path | str,
    *,
    all_takes: bool = False,
    include_rehearsal: bool = False,
    include_returned: bool = False,
    layout: Literal["tasks", "bids"] = "tasks",
    recorded_as: str | None = None,
) -> Export:
    """Write each visit's take of each task, item and trial, with a manifest and its documents.

    Prolific is first asked who has returned the study, which is a way to withdraw.

    Parameters
    ----------
    study
        The study's folder. It may be running.
    corpus
        The folder to write. An earlier export there is brought up to date, unless it was edited.
    all_takes
        Also export refused, replaced and shared takes, and those of held and rejected visits. A
        take that may hold a withdrawn voice is never exported.
    include_rehearsal
        Also export simulated speakers, who are marked as such.
    include_returned
        Also export those who returned the study. Use it only if they have agreed to that.
    layout
        A folder for each task, or for each speaker in the style of BIDS.
    recorded_as
        How `withdraw` names this export, if `corpus` is only a stop on the way.

    Returns
    -------
    Export
        A take with a missing or damaged file raises nothing, and is named in `problems`.

    Examples
    --------
    >>> export_corpus("my-study", "corpus").manifest.name
    'manifest.csv'
    """
    if layout not in ("tasks", "bids"):
        raise SpeechnormsError(f'layout is {layout!r}. Choose "tasks" or "bids".')
    options = _Options(
        all_takes=all_takes,
        include_rehearsal=include_rehearsal,
        include_returned=include_returned,
        layout=layout,
    )
    corpus = Path(corpus)
    wanted = Speaker.simulated.in_([False, include_rehearsal])
    place = recorded_as or str(corpus.resolve())
    return _export(study, corpus, options, wanted, place, replaces=recorded_as is None)


def export_visits(
    study: Path | str, corpus: Path, visit_ids: Collection[str], *, with_refused: bool
) -> Export:
    """Export these visits for the server's own results. `withdraw` does not list such a corpus,
    because a withdrawal erases it."""
    options = _Options(
        all_takes=False, include_rehearsal=True, include_returned=False, layout="tasks"
    )
    also = ("refused", "clock") if with_refused else ()
    return _export(study, corpus, options, Visit.id.in_(visit_ids), None, also=also)


def export_to_measure(
    study: Path | str, corpus: Path, take_ids: Collection[str], *, cache: Path
) -> dict[str, str]:
    """Write these takes with only a manifest and its dictionary, and give their IDs by path.

    What the server has measured of them before goes to `cache`. This asks no platform, judges no
    visit and records nothing, so it is quick in any study, and holds no lock that a speaker needs.
    """
    with open_study(study) as (session, runtime):
        takes = _acknowledged(session, Take.id.in_(take_ids))
        names = {take.stimulus_digest: take.stimulus.task for take in takes}
        names |= records.task_names(session)
        rows = manifest_rows(session, runtime.study, takes, takes, names, {})
        planned = list(zip(takes, rows, strict=True))
        # The researcher's own export reports a damaged take.
        copied, _ = _copy_audio(session, runtime, planned, corpus, {}, links=True)
        table = pd.DataFrame([row for _, row in copied])
        write_table(table, corpus / folder.MANIFEST)
        write_table(dictionary(runtime.study, table), corpus / folder.DICTIONARY)
        if write_cache := measurements.cache_writer(session, copied):
            write_cache(cache)
        return {row["path"]: take.id for take, row in copied}


def _export(
    study: Path | str,
    corpus: Path,
    options: _Options,
    wanted: ColumnElement[bool],
    place: str | None,
    *,
    replaces: bool = False,
    also: Collection[str] = (),
) -> Export:
    with open_study(study) as (session, runtime):
        earlier = folder.earlier_files(corpus, _all_pseudonyms(session), options.layout)
        _finish_checks(session, runtime, wanted)
        outage = None
        # Only Prolific has returns, and a patient's report must not wait for its answer.
        if place or session.scalar(_takes(wanted).where(Visit.recruiter == "prolific").limit(1)):
            outage = refresh_where_possible(session).get("prolific")
        # Voiceprints change no corpus. Only the researcher's own export waits to warn of them.
        uncompared = voiceprints.check_pending(session, runtime.storage) if place else ""
        with working("Choosing takes"), without_cycle_collection():
            selection = _Selection(options=options, takes=_acknowledged(session, wanted), also=also)
            selection.update(session)
            export_id, planned = _plan(session, runtime.study, selection, place)
        new_paths = [row["path"] for _, row in planned if row["path"] not in earlier]
        with folder_if_used(corpus), folder.adding(corpus, new_paths):
            copied, problems = _copy_audio(
                session, runtime, planned, corpus, earlier, links=not place
            )
            rows = _publish(session, runtime.study, selection, copied, corpus, earlier, outage)
        if place and replaces:
            records.mark_replaced(session, place, export_id)
        unknown = f"{RETURNS_UNKNOWN} Export again before you share it. The cause: {outage}"
        warnings = [unknown if outage else "", uncompared, _voices_in_doubt(session, planned)]
        return _summary(session, selection, planned, rows, corpus, problems, warnings)


def _all_pseudonyms(session: Session) -> set[str]:
    """List the speakers' pseudonyms, and any that an earlier export used for one of them."""
    return set(session.scalars(select(Speaker.pseudonym).union(select(ExportedVisit.pseudonym))))


def _takes(wanted: ColumnElement[bool]) -> Select[Take]:
    takes = select(Take).join(Take.visit).join(Visit.speaker)
    return takes.where(Take.finished_at.is_not(None), wanted)


def _finish_checks(session: Session, runtime: Runtime, wanted: ColumnElement[bool]) -> None:
    """Run the checks that a busy or stopped server left, since they decide which takes go in."""
    unchecked = Take.check_due_at.is_not(None), Take.overruled_at.is_(None)
    if due := session.scalars(_takes(wanted).where(*unchecked)).all():
        from speechnorms.collector.verdicts import backlog  # It takes a second to load.

        for take in counted(due, "Checking words", unit="take"):
            recogniser = runtime.checks.recognisers.for_take(take)
            backlog.check_again(session, runtime.storage, recogniser, take)
    duplicates.check_pending(session, runtime.storage)


def _acknowledged(session: Session, wanted: ColumnElement[bool]) -> list[Take]:
    """Load the acknowledged takes, in the order spoken."""
    session.expire_all()
    # Visits and tasks are loaded first, or a join would parse their JSON anew for every take.
    of_takes = _takes(wanted).subquery().c
    visits = select(Visit).where(Visit.id.in_(select(of_takes.visit_id)))
    _kept_in_session = [
        *session.scalars(visits.options(joinedload(Visit.speaker))),
        *session.scalars(select(Stimulus)),
    ]
    query = _takes(wanted).options(
        contains_eager(Take.visit).load_only(Visit.id),
        joinedload(Take.stimulus).load_only(Stimulus.digest),
        defer(Take.details),
        defer(Take.heard),
    )
    return list(session.scalars(query.order_by(Take.position, Take.id)))


def _plan(
    session: Session, study: Study, selection: _Selection, place: str | None
) -> tuple[int, list[tuple[Take, Row]]]:
    """Record the export, and return its ID and each chosen take with its row of the manifest."""
    chosen = list(filter(selection.includes, selection.takes))
    export_id, names = records.record(session, place, chosen)
    rows = manifest_rows(session, study, chosen, selection.takes, names, selection.reasons)
    if selection.options.layout == "bids":
        rows = bids.with_paths(list(zip(chosen, rows, strict=True)), selection.takes, names)
    return export_id, list(zip(chosen, rows, strict=True))


def _copy_audio(
    session: Session,
    runtime: Runtime,
    planned: list[tuple[Take, Row]],
    corpus: Path,
    earlier: Mapping[str, str],
    *,
    links: bool,
) -> tuple[list[tuple[Take, Row]], list[str]]:
    """Return the copied takes, with a checksum in each row, and why the others were not copied.

    With `links`, a take that is stored on this disk is checked, and then takes up no more room.
    """
    read = flac_reader(session.get_bind(), runtime.storage)

    def copy(planned: tuple[Take, Row]) -> str | None:
        take, row = planned
        if take.file_sha256 and earlier.get(row["path"]) == take.file_sha256:
            row["sha256"] = take.file_sha256
            return None
        try:
            flac = read(take)
        except archive.ErasedTake:
            return None
        except archive.DamagedTake as error:
            return str(error)
        may_link = links and take.file_sha256
        if not (may_link and runtime.storage.link(take.storage_key, corpus / row["path"])):
            folder.add(corpus, row["path"], flac)
        row["sha256"] = take.file_sha256 or hashlib.sha256(flac).hexdigest()
        return None

    problems = list(filter(None, map_in_threads(copy, planned, "Copying")))
    return [(take, row) for take, row in planned if "sha256" in row], problems


def _publish(
    session: Session,
    study: Study,
    selection: _Selection,
    copied: list[tuple[Take, Row]],
    corpus: Path,
    earlier: Mapping[str, str],
    outage: PlatformError | None,
) -> list[Row]:
    """Write the manifest and its documents, remove unwanted audio, and return the rows written."""
    options = selection.options
    with working("Describing the corpus"):
        selection.update(session)  # Someone may have withdrawn during the copying.
        kept = [(take, row) for take, row in copied if selection.includes(take)]
        dropped = {row["path"] for take, row in copied if not selection.includes(take)}
        group = patients.declare(kept, [question.name for question in study.settings.questions])
        rows = [row for _, row in kept]
        table = pd.DataFrame(rows, columns=None if rows else COLUMNS)
        columns = dictionary(study, table, group)
        texts = bids.documents(study, kept, columns) if options.layout == "bids" else {}
        texts[folder.DATASHEET] = datasheet(
            session,
            study,
            kept,
            selection.takes,
            selection.reasons,
            all_takes=options.all_takes,
            are_returns_unknown=outage is not None,
        )
        withdrawn = select(Speaker.pseudonym).where(Speaker.withdrawn_at.is_not(None))
        unwanted = dropped | folder.files_of(corpus, set(session.scalars(withdrawn)))
    folder.publish(
        corpus,
        tables={folder.MANIFEST: table, folder.DICTIONARY: columns},
        texts=texts,
        provenance=Provenance(
            command="export",
            settings=asdict(options),
            inputs={"study.toml": sha256_of(study.folder / "study.toml")},
            simulated=any(row["simulated"] for row in rows),
        ),
        write_cache=measurements.cache_writer(session, kept),
        audio={row["path"]: row["sha256"] for row in rows},
        earlier=earlier,
        unwanted=unwanted,
    )
    return rows


def _voices_in_doubt(session: Session, planned: list[tuple[Take, Row]]) -> str:
    """Warn of exported visits that the researcher has yet to listen to, if there are any."""
    n = len({take.visit_id for take, _ in planned} & voices(session).in_doubt.keys())
    advice = "Listen and answer under Review on the dashboard, so that each person counts once."
    return f"Visits included with a doubt about whose voice they hold: {n}. {advice}" if n else ""


def _summary(
    session: Session,
    selection: _Selection,
    planned: list[tuple[Take, Row]],
    rows: list[Row],
    corpus: Path,
    problems: list[str],
    warnings: list[str],
) -> Export:
    omitted = [(t, selection.reasons[t.id]) for t in selection.takes if not selection.includes(t)]
    of_visits = (*LABELS, "left", *get_args(VoiceDoubt))
    decided = {take.visit_id: reason for take, reason in omitted if reason in of_visits}
    refused = {take.visit_step for take, reason in omitted if reason in ("refused", "clock")}
    return Export(
        manifest=corpus / folder.MANIFEST,
        n_takes=len(rows),
        n_speakers=len({row["speaker"] for row in rows}),
        n_unchecked=sum(row["reason"] == "unchecked" for row in rows),
        n_simulated_left_out=0 if selection.options.include_rehearsal else count_simulated(session),
        n_tasks_without_take=len(refused - {take.visit_step for take, _ in planned}),
        n_visits_left_out=dict(Counter(decided.values())),
        n_takes_in_doubt=sum(reason in get_args(Doubt) for _, reason in omitted),
        n_returned=len(returned_speakers(session)),
        edited_tasks=tuple(sorted({row["task"] for row in rows if "-" in row["task"]})),
        problems=tuple(problems),
        warnings=tuple(filter(None, warnings)),
        take_ids={row["path"]: take.id for take, row in planned},
    )
