"""Measuring a whole corpus: a row of features for each row of its manifest."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from importlib import import_module, metadata
from pathlib import Path

import joblib
import pandas as pd
from tqdm import tqdm

from speechnorms.analysis import tables
from speechnorms.analysis.audio import RATE_HZ, read_audio, resample
from speechnorms.analysis.corpus import Corpus, Entry, read_corpus
from speechnorms.analysis.errors import AudioError, SpeechnormsError
from speechnorms.analysis.features import output
from speechnorms.analysis.features.catalogue import GROUPS, Feature
from speechnorms.analysis.features.take import Measured, Take
from speechnorms.analysis.files import sha256_of
from speechnorms.analysis.provenance import Provenance
from speechnorms.analysis.segments import Preset

# Starting workers takes seconds, which a handful of short takes never earns back.
_BYTES_WORTH_WORKERS = 2_000_000


@dataclass(frozen=True, kw_only=True)
class _Row:
    values: dict[str, float] = field(default_factory=dict)
    missing: str
    sha256: str = ""


def measure_corpus(
    corpus: Corpus | Path | str,
    out: Path | str | None = None,
    *,
    groups: Sequence[str] | None = None,
    jobs: int | None = None,
    segmenter: Preset = "adaptive",
    progress: bool = False,
) -> pd.DataFrame:
    """Measure every recording of a corpus.

    Parameters
    ----------
    corpus
        A manifest, a folder with one, or a corpus already read.
    out
        A CSV to write, with its data dictionary and provenance beside it.
    groups
        Groups of the catalogue; all by default. Each is measured on the kinds that it suits.
    jobs
        Processes; by default one for each core, or a single one for a small corpus.
    segmenter
        How speech is told from pauses; see `speech_segments`.
    progress
        Show a bar, if standard error is a terminal.

    Returns
    -------
    The manifest's columns, the features, `analysed_start_s`, `analysed_end_s` and `missing`,
    which says why any value is NaN. A recording that cannot be read is such a row, not an error.
    """
    corpus = corpus if isinstance(corpus, Corpus) else read_corpus(corpus)
    features = _chosen_features(corpus, groups)
    simulated = "simulated" in corpus.rows and tables.booleans(corpus.rows, "simulated").any()
    if out is not None:
        output.check_destination(Path(out), corpus)

    pool = joblib.Parallel(_job_count(corpus, jobs), return_as="generator")
    results = pool(joblib.delayed(_row)(entry, features, segmenter) for entry in corpus.entries)
    hidden = None if progress else True
    rows = list(tqdm(results, "Measuring", len(corpus.entries), unit="take", disable=hidden))

    names = [feature.name for feature in features]
    measured = pd.DataFrame([row.values for row in rows], columns=[*names, *output.STRETCH])
    measured = measured.astype(float).assign(missing=[row.missing for row in rows])
    table = output.joined(corpus.rows, measured)
    if out is not None:
        provenance = Provenance(
            command="measure",
            settings={
                "groups": list(dict.fromkeys(feature.group for feature in features)),
                "segmenter": segmenter,
                "rate_hz": RATE_HZ,
                "libraries": {n: metadata.version(n) for n in ("av", "praat-parselmouth", "soxr")},
            },
            inputs={corpus.manifest.name: sha256_of(corpus.manifest)}
            | {p: row.sha256 for p, row in zip(table["path"], rows, strict=True) if row.sha256},
            simulated=bool(simulated),
        )
        output.write(table, features, provenance, Path(out))
    return table


def _chosen_features(corpus: Corpus, groups: Sequence[str] | None) -> list[Feature]:
    asked = [group.strip().lower() for group in groups or () if group.strip()]
    for group in asked:
        if group not in GROUPS:
            raise SpeechnormsError(f"There is no group {group!r}. Choose from {', '.join(GROUPS)}.")
    kinds = {entry.prompt.kind for entry in corpus.entries}
    features = [
        feature
        for group, members in GROUPS.items()
        for feature in members
        if (group in asked or not asked) and kinds.intersection(feature.kinds)
    ]
    if not features:
        raise SpeechnormsError(
            f"{corpus.manifest} has only {', '.join(sorted(kinds))} tasks, on which "
            f"{', '.join(asked)} is not measured. Choose other groups."
        )
    return features


def _job_count(corpus: Corpus, jobs: int | None) -> int:
    if jobs is None:
        size = 0
        for entry in corpus.entries:
            with suppress(OSError, ValueError):  # its row will say what is wrong
                size += entry.path.stat().st_size
        jobs = joblib.cpu_count() if size > _BYTES_WORTH_WORKERS else 1
    return min(jobs, len(corpus.entries))


def _row(entry: Entry, features: list[Feature], segmenter: Preset) -> _Row:
    try:
        recording = read_audio(entry.path)
    except AudioError as error:
        return _Row(missing=f"all: {error}")
    samples = resample(recording.samples, recording.rate_hz)
    take = Take(samples=samples, prompt=entry.prompt, segmenter=segmenter)

    kind = entry.prompt.kind
    suited = [feature for feature in features if kind in feature.kinds]
    values: dict[str, float] = {}
    reasons = {f.name: f"not measured on {kind} tasks" for f in features if f not in suited}
    stretch = None
    for group in dict.fromkeys(feature.group for feature in suited):
        measured = _measure_group(group, take)
        values |= measured.values
        reasons |= measured.missing
        stretch = stretch or measured.stretch
    if values and (stretch := stretch or take.speech_span):
        values |= zip(output.STRETCH, stretch, strict=True)
    return _Row(
        # Eight digits keep all that was measured and drop the dust of float arithmetic.
        values={name: float(f"{value:.8g}") for name, value in values.items()},
        missing=_in_words(reasons, features),
        sha256=sha256_of(entry.path),
    )


def _measure_group(group: str, take: Take) -> Measured:
    module = import_module(f"{__package__}.{group}")
    try:
        return module.measure(take)
    except Exception as error:  # one odd recording must not cost the hours spent on the others
        reason = f"the analysis failed ({type(error).__name__}: {' '.join(str(error).split())})"
        suited = (feature for feature in GROUPS[group] if take.prompt.kind in feature.kinds)
        return Measured(missing={feature.name: reason for feature in suited})


def _in_words(reasons: dict[str, str], features: list[Feature]) -> str:
    """`names: reason | names: reason`, with a group's name standing for all of its features."""
    names_by_reason = defaultdict(list)
    for feature in features:
        if reason := reasons.get(feature.name):
            whole = all(reasons.get(f.name) == reason for f in features if f.group == feature.group)
            names_by_reason[reason].append(feature.group if whole else feature.name)
    return " | ".join(
        f"{', '.join(dict.fromkeys(names))}: {reason}" for reason, names in names_by_reason.items()
    )
