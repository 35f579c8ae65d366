"""Pretraining a unit language model on unlabelled speech, for `classify` to reuse."""

from dataclasses import dataclass
from pathlib import Path

from pydantic import ValidationError

from speechnorms.analysis.corpus import Corpora
from speechnorms.analysis.dataset.roles import Roles
from speechnorms.analysis.detection.networks.archive import (
    Archive,
    UnitModelDescription,
    UnitSize,
    read_archive,
)
from speechnorms.analysis.detection.networks.encoders import encoder_for
from speechnorms.analysis.detection.networks.preparation import usable_corpus
from speechnorms.analysis.detection.networks.segments import cache_tables, segment_corpus
from speechnorms.analysis.detection.options import PRETRAINING
from speechnorms.analysis.errors import SpeechnormsError
from speechnorms.analysis.files.atomic import sha256_of
from speechnorms.analysis.files.provenance import Provenance
from speechnorms.analysis.pages import summary_html
from speechnorms.analysis.progress import working
from speechnorms.analysis.tables.outputs import check_files, write_together
from speechnorms.analysis.torch_extra import require_torch

UNIT_MODEL_FILE = "unit_model.safetensors"
MIN_SPEAKERS = 10  # One in this many is kept back to measure the model.


@dataclass(frozen=True, kw_only=True)
class Pretraining:
    """What `pretrain_units` did. The perplexities are of the speakers who were kept back."""

    n_speakers: int
    n_segments: int
    perplexity: float  # of the next unit with its duration
    unigram_perplexity: float  # This is what counting units and durations alone gives.
    notes: list[str]
    simulated: bool

    @property
    def lines(self) -> list[str]:
        verdict = "" if self.perplexity < self.unigram_perplexity else " It needs more speech."
        return [
            f"Trained on {self.n_segments} segments of {self.n_speakers} speakers.",
            f"On other speakers its perplexity is {self.perplexity:.0f}, against "
            f"{self.unigram_perplexity:.0f} from counting units alone.{verdict}",
            *self.notes,
        ]

    def _repr_html_(self) -> str:
        return summary_html("Unit language model", self.lines, simulated=self.simulated)


@working("Pretraining")
def pretrain_units(
    corpus: Corpora | list[Corpora],
    out: Path | str,
    *,
    encoder: str | None = None,
    width: int = PRETRAINING["width"],
    depth: int = PRETRAINING["depth"],
    epochs: int = PRETRAINING["epochs"],
    roles: Roles | None = None,
    cache: Path | str | None = None,
    seed: int = 0,
    jobs: int | None = None,
) -> Pretraining:
    """Train units and their language model on speech without labels, and save them.

    Parameters
    ----------
    corpus
        A corpus as for `read_corpus`, or a list of them.
    out
        The folder to write, which `classify` takes as `unit_model`.
    width, depth, epochs
        The transformer's width, a multiple of 32; its number of blocks; and the passes over the
        speech.
    encoder, roles, cache, seed, jobs
        As for `classify`.

    Examples
    --------
    >>> sn.pretrain_units("reference", "units").perplexity  # doctest: +SKIP
    """
    require_torch("Pretraining")
    from speechnorms.analysis.detection.networks.training import seeded
    from speechnorms.analysis.detection.networks.unit_model import perplexities, pretrained

    try:
        size = UnitSize(width=width, depth=depth)
    except ValidationError as error:
        first = error.errors()[0]
        raise SpeechnormsError(
            f"`{first['loc'][0]}` is {first['input']}. {first['msg']}."
        ) from None
    if epochs < 1:
        raise SpeechnormsError(f"`epochs` is {epochs}. Give 1 or more.")
    check_files([path := Path(out, UNIT_MODEL_FILE)], "pretrain")
    read = [
        usable_corpus(each, roles) for each in (corpus if isinstance(corpus, list) else [corpus])
    ]
    with working("Loading the encoder"):
        loaded = encoder_for("prompt", encoder)
    corpora = [each for each, _ in read]
    speech = [
        segment_corpus(each, loaded, table, jobs)
        for each, table in zip(corpora, cache_tables(corpora, cache), strict=True)
    ]
    speakers = [speaker for each in speech for speaker in each.speakers.values()]
    if len(speakers) < MIN_SPEAKERS:
        raise SpeechnormsError(
            f"Speakers with usable speech: {len(speakers)}. Pretraining needs {MIN_SPEAKERS}."
        )
    with seeded(seed) as rng:
        order = [speakers[n] for n in rng.permutation(len(speakers))]
        kept_back, trained = (
            order[: len(order) // MIN_SPEAKERS],
            order[len(order) // MIN_SPEAKERS :],
        )
        segments = [segment for each in trained for segment in each.segments]
        model = pretrained(segments, rng, size, epochs=epochs)
    ours, unigram = perplexities(model, segments, [s for each in kept_back for s in each.segments])
    simulated = any(each.simulated for each in corpora)
    description = UnitModelDescription(
        encoder=loaded.record,
        trained_on=sorted({take for each in trained for take in each.takes}),
        simulated=simulated,
        size=size,
    )
    inputs = {
        f"{number}: {name}": sha256
        for number, (each, own) in enumerate(zip(corpora, speech, strict=True), 1)
        for name, sha256 in each.provenance("pretrain", {}, own.hashes).inputs.items()
    }
    settings = {"encoder": loaded.record.name, **size.model_dump(), "epochs": epochs}
    provenance = Provenance(
        command="pretrain", settings=settings, inputs=inputs, seed=seed, simulated=simulated
    )
    write_together({path: Archive.of(model, description).to_bytes()}, provenance, None)
    return Pretraining(
        n_speakers=len(trained),
        n_segments=len(segments),
        perplexity=ours,
        unigram_perplexity=unigram,
        notes=[n for (_, own), each in zip(read, speech, strict=True) for n in own + each.notes],
        simulated=simulated,
    )


def read_unit_model(given: Path | str) -> tuple[Archive[UnitModelDescription], str]:
    """Read a unit model from its folder or its file, and give the file's SHA-256."""
    path = Path(given, UNIT_MODEL_FILE) if Path(given).is_dir() else Path(given)
    if not (archive := read_archive(path, UnitModelDescription)):
        raise SpeechnormsError(
            f"{path} is missing, damaged or no unit model. Name a folder that `pretrain` wrote."
        )
    return archive, sha256_of(path)
