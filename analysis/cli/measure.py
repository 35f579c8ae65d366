"""`speechnorms measure`."""

from collections import Counter
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from speechnorms.analysis.choices import DEFAULT_SEGMENTER, PRESETS, Preset
from speechnorms.analysis.cli import _options
from speechnorms.analysis.errors import SpeechnormsError
from speechnorms.analysis.language.options import EMBEDDING_UNITS, LanguageOptions

if TYPE_CHECKING:
    import pandas as pd


class _GroupsOption(click.Option):
    """Loads the catalogue only when this command's own help is shown."""

    def get_help_record(self, ctx: click.Context) -> tuple[str, str] | None:
        from speechnorms.analysis.features.catalogue import GROUPS

        self.help = (
            "The groups of features to measure. By default, those that suit the corpus are "
            f"measured. The groups are {', '.join(GROUPS)}."
        )
        return super().get_help_record(ctx)


@click.command("measure")
@click.argument("corpus", type=_options.PathOrS3())
@_options.table_output
@click.option(
    "--groups",
    callback=_options.names,
    metavar="A,B",
    cls=_GroupsOption,
)
@_options.jobs
@_options.cluster
@click.option(
    "--segmenter",
    type=click.Choice(PRESETS),
    default=DEFAULT_SEGMENTER,
    show_default=True,
    help="How speech is told from pauses. `adaptive` goes by the sound level alone, and `silero`"
    " also rejects noises that are not speech. `webrtc` is WebRTC's detector. `clac` is "
    "CLAC's fixed threshold of 65 dB, whose result depends on the microphone.",
)
@_options.model
@_options.encoder
@click.option(
    "--keep-fillers/--drop-fillers",
    default=LanguageOptions.keep_fillers,
    show_default=True,
    help="Whether fillers such as uh and um count as words.",
)
@click.option(
    "--keep-punctuation/--drop-punctuation",
    default=LanguageOptions.keep_punctuation,
    show_default=True,
    help="Whether the tagger and the sentence model see punctuation.",
)
@click.option(
    "--embedding-per",
    type=click.Choice(EMBEDDING_UNITS),
    default=LanguageOptions.embedding_per,
    show_default=True,
    help="`sentence` averages the vectors of the sentences. `transcript` makes one vector of the"
    " whole text.",
)
@click.option(
    "--embedding-model",
    metavar="NAME",
    default=LanguageOptions.embedding_model,
    show_default=True,
    help="The sentence model for the groups `embedding` and `coherence`: an ONNX model on "
    "Hugging Face or in a folder.",
)
@click.option(
    "--lexicon",
    metavar="FILE",
    help="Add the rates of word categories, from a .dic or .dicx file in LIWC's format, or from "
    "the open lexicon named empath.",
)
@_options.roles
@_options.sexes
@_options.channel
def command(
    corpus: Path | str,
    out: Path,
    groups: list[str] | None,
    jobs: int | None,
    cluster: str | None,
    segmenter: Preset,
    model: str | None,
    encoder: str,
    roles: tuple[str, ...],
    sexes: list[str] | None,
    channel: str | None,
    **language: Any,
) -> None:
    """Measure the features of every recording in CORPUS.

    CORPUS is a manifest, a folder with manifest.csv, or the CLAC release, on a disk or at
    s3://bucket/prefix. A run that was stopped goes on where it ended. If the corpus has grown,
    only the new takes are measured.
    """
    from speechnorms.analysis.features import measure_corpus

    table = measure_corpus(
        corpus,
        out,
        groups=groups,
        jobs=jobs,
        cluster=cluster,
        segmenter=segmenter,
        model=model,
        encoder=encoder,
        language_options=LanguageOptions(**language),
        roles=roles,
        sexes=sexes,
        channel=channel,
    )
    _summarise(table, out)


def _summarise(table: "pd.DataFrame", out: Path) -> None:
    from speechnorms.analysis.features.catalogue import CATALOGUE
    from speechnorms.analysis.features.missing import reasons_in
    from speechnorms.analysis.language.content_units import NO_CONTENT_UNITS

    reasons = table["missing"].map(cache(reasons_in))
    if not table.attrs["n_read"]:
        causes = Counter(why for row in reasons for why in dict.fromkeys(why for _, why in row))
        lines = [f"  {count} of {len(table)}: {why}" for why, count in causes.most_common(5)]
        heading = f"No recording or transcript could be read, so {out} holds no features."
        raise SpeechnormsError("\n".join([heading, *lines]))
    gaps = table.filter(items=list(CATALOGUE)).isna()
    is_empty = gaps.all(axis=1)
    click.echo(f"Measured {(~is_empty).sum()} of {len(table)} recordings into {out}.")
    if n_reused := table.attrs["n_reused"]:
        click.echo(f"{n_reused} of them were measured before, and reused.")
    _options.echo_failures(table[is_empty & reasons.map(bool)], "missing")

    counts = Counter(reason for row in reasons[~is_empty] for reason in row)
    unexplained = gaps.columns[gaps.all()].tolist()
    lines = []
    for (names, why), _ in counts.most_common():
        if columns := [c for c in unexplained if c in names or CATALOGUE[c].group in names]:
            more = f" and {len(columns) - 1} more" if columns[1:] else ""
            if why != NO_CONTENT_UNITS:  # Whoever gives no list has not asked for these.
                lines.append(f"  {columns[0]}{more}: {why}")
            unexplained = [name for name in unexplained if name not in columns]
    if lines:
        click.echo(
            "\n".join(["Columns that are empty throughout, with the commonest reason:", *lines])
        )
