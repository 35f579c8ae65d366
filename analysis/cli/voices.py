"""`speechnorms voices`."""

from pathlib import Path
from typing import Any

import click

from speechnorms.analysis.cli import _options


@click.command("voices")
@click.argument("corpus", type=_options.PathOrS3())
@_options.table_output
@_options.encoder
@click.option(
    "--threshold",
    type=float,
    metavar="COSINE",
    help="List every pair of speakers whose similarity reaches this value. By default, the limit"
    " adapts to the corpus.",
)
@_options.jobs
@_options.roles
@_options.channel
def command(corpus: Path | str, out: Path, **options: Any) -> None:
    """List the speakers in CORPUS who sound like one person.

    CORPUS is a manifest, or a folder with manifest.csv, on a disk or at s3://bucket/prefix.
    Later visits that sound like somebody else go in a second table. Listen before you decide.
    """
    from speechnorms.analysis.voices.corpus import LEFT_OUT, VISITS, compare_voices

    found = compare_voices(corpus, out, **options)
    click.echo(f"{found.summary} Wrote {out}.")
    if len(visits := found.visits):
        n_judged, n_doubted = (visits["missing"] == "").sum(), (visits["doubt"] != "").sum()
        click.echo(
            f"Later visits that may be in another voice: {n_doubted} of the {n_judged} that could "
            f"be judged. All {len(visits)} are in {out.with_suffix(VISITS)}."
        )
    if len(found.left_out):
        click.echo(f"Those who could not be compared are in {out.with_suffix(LEFT_OUT)}.")
        for reason, count in found.left_out["reason"].value_counts()[:5].items():
            click.echo(f"  {count}: {reason}")
