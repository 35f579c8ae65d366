"""The process that makes one result, with the functions that the commands call."""

import json
import os
import pickle
import sys
import threading
import time
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

from speechnorms.analysis import progress
from speechnorms.analysis.errors import SpeechnormsError
from speechnorms.analysis.startup import tune_process
from speechnorms.collector.results import words
from speechnorms.collector.results.job import (
    Job,
    MeasuresJob,
    NormsJob,
    ReportJob,
    WordsJob,
    end_with_children,
)
from speechnorms.collector.study import load_study

if TYPE_CHECKING:
    from speechnorms.collector.export.corpus import Export

_LISTEN = (
    "This is no sign of health, and each take on the visit's page says why it was not used. A very "
    "disordered voice can be refused, so listen, and accept each take in which the task was tried."
)
_INCOMPLETE = (
    "A report without them could pass an earlier visit off as the latest, so there is none. Open "
    "each such visit. Approve it if a shared sound is this patient's own voice, or else hold it."
)


def main() -> None:
    tune_process()
    _lower_priority()
    job = pickle.load(sys.stdin.buffer)
    threading.Thread(target=_end_with_server, daemon=True).start()
    run(job)


def run(job: Job) -> None:
    """Do the job, and write its outcome."""
    try:
        outcome = _outcome_of(job)
    except SpeechnormsError as error:
        outcome = {"error": str(error).replace(f"{job.folder.path}{os.sep}", "")}
    except Exception as error:
        outcome = {"crash": f"{type(error).__name__}: {error}"}
    job.file("draft").write_text(json.dumps(outcome), encoding="utf-8")
    job.file("draft").replace(job.file("outcome"))


def _outcome_of(job: Job) -> dict[str, Any]:
    match job:
        case MeasuresJob():
            return _measures(job)
        case NormsJob():
            return _norms(job)
        case ReportJob():
            return _report(job)
        case WordsJob():
            return _words(job)
    raise NotImplementedError(type(job).__name__)


def _measures(job: MeasuresJob) -> dict[str, Any]:
    """Write each take's cache entries under its ID, and list the takes that lack nothing."""
    from speechnorms.analysis.features import measure_corpus
    from speechnorms.analysis.jobs import cache
    from speechnorms.analysis.kinds import TASK_KINDS
    from speechnorms.collector.export.corpus import export_to_measure

    folder, earlier = job.folder, job.file("earlier")
    take_ids = export_to_measure(job.study, folder.corpus, job.take_ids, cache=earlier)
    _step(job, "Measuring")
    table = measure_corpus(
        folder.corpus,
        folder.features,
        jobs=job.n_processes,
        model=job.model,
        transcript_caches=[earlier, job.transcript_cache],
    )
    packed, complete = cache.pack(folder.cache), []
    for row in table.to_dict("records"):
        if content := packed.get(row["sha256"]):
            (job.file("out") / take_ids[row["path"]]).write_bytes(content)
            if row.get("transcript_source") or not TASK_KINDS[row["kind"]].is_transcribed:
                complete.append(take_ids[row["path"]])
    return {"complete": complete}


def _norms(job: NormsJob) -> dict[str, Any]:
    corpus, warnings = _export(job, n_steps=3)

    from speechnorms.analysis.features import measure_corpus
    from speechnorms.analysis.norms import build_norms, write_norms
    from speechnorms.analysis.norms.reference import FILE
    from speechnorms.analysis.norms.report.page import neediest_tasks

    features = job.folder.features
    _step(job, "Step 2 of 3, measuring")
    table = measure_corpus(corpus, features, model=job.model)
    _step(job, "Step 3 of 3, computing limits")
    title = load_study(job.study).settings.title
    norms = build_norms(features, population=title, controls=job.controls)
    write_norms(norms, job.file("out"))
    return {
        "source": FILE,
        "simulated": norms.provenance.simulated,
        "rehearsal": job.include_rehearsal,
        "n_speakers": norms.n_speakers,
        "n_measured": len(table) - table.attrs["n_reused"],
        "n_takes": len(table),
        "needs": [{"task": task, **asdict(need)} for task, need in neediest_tasks(norms)],
        "warnings": warnings,
    }


def _report(job: ReportJob) -> dict[str, Any]:
    corpus, warnings = _export(job, n_steps=3)

    from speechnorms.analysis.corpus import read_corpus
    from speechnorms.analysis.dataset.population import is_usable
    from speechnorms.analysis.norms import score, write_scores
    from speechnorms.analysis.norms.scoring.published_table import read_norms
    from speechnorms.analysis.norms.scoring.takes import measure_as

    takes, norms = read_corpus(corpus), str(job.norms)
    usable = is_usable(takes.dataset)
    if not usable.any():
        raise SpeechnormsError(f"No take was usable, so nothing was scored. {_LISTEN}")
    tried = usable.groupby([takes.rows["visit_number"], takes.rows["task"]], sort=False).any()
    if lacking := [f"{task} in visit {number}" for number, task in tried[~tried].index]:
        warnings.append(f"It lacks {', '.join(lacking)}, where no take was usable. {_LISTEN}")
    features = job.folder.features
    _step(job, "Step 2 of 3, measuring")
    measured = measure_as(takes, read_norms(norms), {}, out=features)
    _step(job, "Step 3 of 3, scoring")
    scores = score(features, norms)
    if not scores.takes["n_scored"].any():
        warnings.append("No value could be judged, and the report says why.")
    if scores.reference.simulated:
        warnings.append("Its norms hold simulated speakers, so it says nothing of a real person.")
    write_scores(scores, job.file("out"))
    return {"warnings": warnings, "model": min(measured.settings.get("recognisers") or [None])}


def _words(job: WordsJob) -> dict[str, Any]:
    corpus, _ = _export(job, n_steps=2)

    from speechnorms.analysis.corpus import read_corpus
    from speechnorms.analysis.features import measure_corpus
    from speechnorms.analysis.features.catalogue import CATALOGUE, label_of
    from speechnorms.analysis.features.missing import reason_for, reasons_by_name
    from speechnorms.analysis.kinds import TASK_KINDS
    from speechnorms.analysis.tables import read_table
    from speechnorms.analysis.transcribe.transcript import TYPED

    scored = {name for name, kind in TASK_KINDS.items() if kind.is_scored}
    features = [each for each in CATALOGUE.values() if each.kinds and scored >= set(each.kinds)]
    takes = read_corpus(corpus).dataset
    answers = takes.where(takes.table["kind"].isin(scored))
    if answers.table.empty:
        raise SpeechnormsError("None of this visit’s answers goes into the corpus.")
    _step(job, "Step 2 of 2, recognising the words")
    table = measure_corpus(
        read_corpus(answers),
        job.folder.features,
        groups=[each.group for each in features],
        model=job.model,
        transcript_caches=[job.transcript_cache],
    )
    listed = job.folder.features.with_suffix(".responses.csv")
    responses = read_table(listed).to_dict("records") if listed.exists() else []
    by_take = {}
    for row in table.to_dict("records"):
        if not (source := row["transcript_source"]):
            raise SpeechnormsError(f"A take was not transcribed ({row['missing']}).")
        main = TASK_KINDS[row["kind"]].main_measures
        reasons = reasons_by_name(row["missing"])
        scores = [
            (label_of(f.name), reason_for(f.name, reasons) or row[f.name], f.unit)
            for f in features
            if row["kind"] in (f.kinds or ()) and (f.name in main or f.group in main)
        ]
        by_take[corpus.take_ids[row["path"]]] = words.ScoredWords(
            text=" ".join(row["transcript"].split()),
            model="" if source in TYPED else source,
            answer_key=str(row["text"]),
            scores=scores,
            uncounted=[
                f"{each['response']} ({each['mark']})"
                for each in responses
                if each["path"] == row["path"] and each["mark"] != "correct"
            ],
        )
    (job.file("out") / words.FILE).write_text(json.dumps(by_take, default=asdict), "utf-8")
    return {}


def _export(job: Job, *, n_steps: int) -> tuple["Export", list[str]]:
    """Return the corpus, and what the researcher should know about it."""
    # The export writes to the database, so a pause could keep a speaker waiting for its lock.
    _step(job, f"Step 1 of {n_steps}, copying the takes", pauses=False)

    from speechnorms.collector.export.corpus import export_visits

    is_report = isinstance(job, ReportJob)
    export = export_visits(job.study, job.folder.corpus, list(job.visits), with_refused=is_report)
    warnings = list(export.warnings)
    if n := len(export.problems):
        warnings.append(f"Takes left out because their files are missing or damaged: {n}.")
    if n := export.n_takes_in_doubt:
        warnings.append(f"Takes left out because another visit’s have the same sound: {n}.")
    if is_report and (export.problems or export.n_takes_in_doubt):
        raise SpeechnormsError(" ".join([*warnings, _INCOMPLETE]))
    if not export.n_takes:
        raise SpeechnormsError(" ".join(["There is no usable take.", *warnings]))
    return export, warnings


def _step(job: Job, name: str, *, pauses: bool = True) -> None:
    """Begin a step, which tells of its progress and can be paused after each take."""

    def tell(doing: str = "", n_done: int = 0, total: int | None = None) -> None:
        if total or not doing:
            count = f" {doing}: {n_done:,} of {total:,}." if total else ""
            job.file("progress").write_text(f"{name}.{count}", encoding="utf-8")
        while pauses and job.file("pause").exists():
            time.sleep(0.2)

    progress.listener = tell
    tell()


def _lower_priority() -> None:
    """Yield to requests, and when the memory runs out, have Linux end us and not the server."""
    if sys.platform != "win32":  # There the server starts this process with a low priority.
        with suppress(OSError):
            os.nice(5)
            Path("/proc/self/oom_score_adj").write_text("1000", encoding="ascii")


def _end_with_server() -> None:
    # Python aborts at exit if a thread is inside a read of `sys.stdin` itself.
    os.read(sys.stdin.fileno(), 1)
    end_with_children(os.getpid())
    os._exit(1)


if __name__ == "__main__":
    main()
