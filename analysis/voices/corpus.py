"""Comparing the voices of a corpus. Voiceprints stay in memory, since they are biometric data."""

import logging
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass
from itertools import compress
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from speechnorms.analysis.acoustics.speaker_encoder import Voiceprint, load_encoder, pool
from speechnorms.analysis.choices import DEFAULT_ENCODER
from speechnorms.analysis.corpus import Corpora, Corpus, Entry, read_corpus
from speechnorms.analysis.dataset.roles import Roles
from speechnorms.analysis.dataset.visits import timeline
from speechnorms.analysis.errors import AudioError, SpeechnormsError, first_few
from speechnorms.analysis.features.takes import analysed, own_turns
from speechnorms.analysis.files.atomic import sha256_if_readable
from speechnorms.analysis.files.locations import fetch_if_remote
from speechnorms.analysis.jobs.executor import CRASHED, AudioJob, Executor, cause_of
from speechnorms.analysis.pages import summary_html
from speechnorms.analysis.parts.columns import Given
from speechnorms.analysis.parts.part import Span, read_part
from speechnorms.analysis.progress import working
from speechnorms.analysis.prompts import KINDS
from speechnorms.analysis.tables.outputs import check_outputs, write_together
from speechnorms.analysis.transcribe.supplied import read_supplied
from speechnorms.analysis.voices.comparison import (
    MIN_SPEECH_S,
    is_other_voice,
    is_running_speech,
    similar_pairs,
    similarity,
)

VISITS, LEFT_OUT = ".visits.csv", ".left_out.csv"
DOUBT = "may be another voice, or another room or microphone"

_PAIR_COLUMNS = [
    *("speaker_a", "speaker_b", "similarity"),
    *("path_a", "start_a_s", "speech_a_s", "path_b", "start_b_s", "speech_b_s"),
]
_VISIT_COLUMNS = [
    *("speaker", "visit", "similarity", "doubt", "missing"),
    *("path", "start_s", "speech_s", "earlier_path", "earlier_start_s", "earlier_speech_s"),
]
_log = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True, eq=False)
class VoiceComparison:
    """What `compare_voices` found."""

    pairs: pd.DataFrame  # These speakers sound like one person.
    visits: pd.DataFrame  # Each later visit is set against its speaker's earlier ones.
    left_out: pd.DataFrame  # These speakers could not be compared.
    n_compared: int
    simulated: bool

    @property
    def summary(self) -> str:
        return (
            f"Compared the voices of {self.n_compared} of {self.n_compared + len(self.left_out)} "
            f"speakers. Pairs that may be one person: {len(self.pairs)}."
        )

    def __repr__(self) -> str:
        return f"<VoiceComparison. {self.summary}>"

    def _repr_html_(self) -> str:
        return summary_html("Voices", [self.summary], self.pairs, simulated=self.simulated)


@dataclass(frozen=True, kw_only=True)
class _Job(AudioJob):
    entry: Entry
    left_out_s: tuple[Span, ...]  # These are an interviewer's turns.
    encoder: str


class _Take(NamedTuple):
    voiceprint: Voiceprint | None = None
    start_s: float = 0  # The speaker starts to talk at this time in the file.
    failure: str = ""  # This says why the recording could not be used.
    sha256: str = ""
    path: str = ""


def compare_voices(
    corpus: Corpora,
    out: Path | str | None = None,
    *,
    encoder: str = DEFAULT_ENCODER,
    threshold: float | None = None,
    jobs: int | None = None,
    roles: Roles | None = None,
    channel: Given = None,
) -> VoiceComparison:
    """Find the speakers who sound like one person, and later visits that sound like another.

    Parameters
    ----------
    corpus
        A manifest, a folder with one, either at `s3://`, or a DataFrame.
    out
        A CSV for the pairs. The other tables and the provenance are written beside it.
    encoder
        "resemblyzer", or the hub name or folder of an x-vector model for transformers.
    threshold
        If given, every pair whose similarity reaches it is listed. Another encoder needs one.
    jobs
        How many processes to use. By default there is one for each core.
    roles, channel
        What the manifest's columns mean, and the speaker's channel, as for `read_corpus`.

    Returns
    -------
    The tables `pairs`, `visits` and `left_out`. A row is a reason to listen, and proves nothing.

    Examples
    --------
    >>> sn.compare_voices("corpus", "pairs.csv").pairs[["speaker_a", "speaker_b", "similarity"]]
    """
    _check_threshold(encoder, threshold)
    executor = Executor(jobs=jobs)
    corpus = read_corpus(corpus, roles=roles, channel=channel)
    history = timeline(corpus.rows)
    if out is not None:
        out = Path(out)
        check_outputs(out, "voices", corpus.manifest, map(out.with_suffix, (VISITS, LEFT_OUT)))

    takes = _listen(corpus, encoder, executor)
    by_speaker = defaultdict(list)
    for row, take in takes.items():
        by_speaker[corpus.rows.at[row, "speaker"]].append(take)
    lacks = {name: _lack(by_speaker[name]) for name in sorted(set(corpus.rows["speaker"]))}
    voiceprints = {name: _pooled(by_speaker[name]) for name, lack in lacks.items() if not lack}
    if not voiceprints:
        reasons = first_few([f"{name} ({lack})" for name, lack in lacks.items()], most=3)
        raise SpeechnormsError(f"No speaker of {corpus.manifest} can be compared: {reasons}.")
    pairs = [
        (a, b, cosine, *_to_hear(by_speaker[a]), *_to_hear(by_speaker[b]))
        for a, b, cosine in similar_pairs(voiceprints, threshold=threshold)
    ]
    visits = _later_visits(history, takes, has_limit=encoder == DEFAULT_ENCODER)
    found = VoiceComparison(
        pairs=pd.DataFrame(pairs, columns=_PAIR_COLUMNS).round(4),
        visits=pd.DataFrame(visits, columns=_VISIT_COLUMNS).round(4),
        left_out=pd.DataFrame(
            [each for each in lacks.items() if each[1]], columns=["speaker", "reason"]
        ),
        n_compared=len(voiceprints),
        simulated=corpus.simulated,
    )
    if out is not None:
        files = {
            out: found.pairs,
            out.with_suffix(VISITS): found.visits if len(found.visits) else None,
            out.with_suffix(LEFT_OUT): found.left_out if len(found.left_out) else None,
        }
        hashes = (takes.get(row, _Take()).sha256 for row in corpus.rows.index)
        settings = {"encoder": encoder, "threshold": threshold}
        write_together(files, corpus.provenance("voices", settings, hashes), corpus.manifest)
    return found


def _check_threshold(encoder: str, threshold: float | None) -> None:
    if threshold is None and encoder != DEFAULT_ENCODER:
        raise SpeechnormsError(
            f"The limits for listing a pair were set for {DEFAULT_ENCODER}, and do not hold for "
            f"{encoder}. Give `threshold`, the least cosine that this encoder gives one person."
        )
    if threshold is not None and not -1 <= threshold <= 1:
        raise SpeechnormsError(f"`threshold` is {threshold}, expected a cosine from -1 to 1.")


def _listen(corpus: Corpus, encoder: str, executor: Executor) -> dict[Any, _Take]:
    """Make a voiceprint of each recording of running speech. The keys are the manifest's index."""
    is_used = [each.has_audio and is_running_speech(each.prompt.kind) for each in corpus.entries]
    if not any(is_used):
        raise SpeechnormsError(
            f"{corpus.manifest} has no recording of running speech, and a voice cannot be "
            "recognised from vowels or single words. Add a task of one of these kinds: "
            f"{', '.join(filter(is_running_speech, KINDS))}."
        )
    with working("Loading the speaker encoder"):
        load_encoder(encoder)  # It is downloaded here, once, and not by each worker.
    takes, jobs = {}, []
    rows = zip(corpus.rows.index, corpus.entries, read_supplied(corpus), strict=True)
    for row, entry, said in compress(rows, is_used):
        takes[row] = _Take(failure=said.unknown_turns)
        if not said.unknown_turns:
            others = said.excerpt.left_out_s if said.excerpt else ()
            jobs.append(
                (row, _Job(path=entry.path, entry=entry, left_out_s=others, encoder=encoder))
            )
    with (
        working("Listening", total=len(jobs), unit="take") as add,
        closing(executor.run(_hear, jobs, len(jobs))) as answers,
    ):
        for row, take in answers:
            takes[row] = take or _Take(failure=CRASHED)
            add(1)
    takes = {row: take._replace(path=corpus.rows["path"][row]) for row, take in takes.items()}
    if failures := [f"{take.path} ({take.failure})" for take in takes.values() if take.failure]:
        _log.warning("These recordings are not used: %s.", first_few(failures, most=5))
    return takes


def _hear(job: _Job) -> _Take:
    file, part = fetch_if_remote(job.entry.path), job.entry.part
    try:
        whole = analysed(read_part(file, part, low_memory=True), job.entry.prompt)
        own = own_turns(whole, part, job.left_out_s)
    except (AudioError, MemoryError) as error:
        return _Take(failure=cause_of(error))
    span = own.take.speech_span
    return _Take(
        voiceprint=load_encoder(job.encoder).of_segments(own.take.samples, own.take.segments),
        start_s=own.part.in_file(*span)[0] if span else 0,
        sha256=sha256_if_readable(file),
    )


def _speech_s(*takes: _Take) -> float:
    return sum(take.voiceprint.speech_s for take in takes if take.voiceprint)


def _pooled(takes: list[_Take]) -> Voiceprint:
    return pool(take.voiceprint for take in takes if take.voiceprint)


def _lack(takes: list[_Take]) -> str:
    """Say why these takes cannot be compared, or give "" if they can."""
    if _speech_s(*takes) >= MIN_SPEECH_S:
        return ""
    if not takes:
        return "no recording of running speech"
    failure = next((take.failure for take in takes if take.failure), "")
    return failure or f"less than {MIN_SPEECH_S:g} s of running speech"


def _to_hear(takes: list[_Take]) -> tuple[str, float, float]:
    """Give the path and start of the take with the most speech, and the seconds in all takes."""
    longest = max(takes, key=_speech_s)
    return longest.path, round(longest.start_s, 1), round(_speech_s(*takes), 1)


def _later_visits(
    history: pd.DataFrame, takes: Mapping[Any, _Take], *, has_limit: bool
) -> Iterator[dict[str, Any]]:
    """Yield a row for each visit after a speaker's first. A doubted visit joins no later pool."""
    for speaker, own in history.groupby("speaker"):
        earlier: list[_Take] = []
        for place, (_, visit) in enumerate(own.groupby(["order", "visit"], dropna=False)):
            later = [takes[row] for row in visit.index if row in takes]
            if place:
                row = {"speaker": speaker, "visit": visit["name"].iloc[0], "doubt": ""}
                if visit["order"].isna().any():
                    row["missing"] = "no visit_number says which visit came first"
                elif lack := _lack(later):
                    row["missing"] = lack
                elif lack := _lack(earlier):
                    row["missing"] = f"earlier visits: {lack}"
                else:
                    row |= _compared(later, earlier, has_limit)
                yield row
                if row["doubt"]:
                    continue
            earlier += later


def _compared(later: list[_Take], earlier: list[_Take], has_limit: bool) -> dict[str, Any]:
    both = _pooled(later), _pooled(earlier)
    doubt = DOUBT if has_limit and is_other_voice(*both) else ""
    missing = "" if has_limit else "no limit for a doubt is known for this encoder"
    cells = (similarity(*both), doubt, missing, *_to_hear(later), *_to_hear(earlier))
    return dict(zip(_VISIT_COLUMNS[2:], cells, strict=True))
