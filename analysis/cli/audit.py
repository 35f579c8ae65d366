"""`speechnorms audit`"""

from pathlib import Path
from typing import Any

import click

from speechnorms.analysis.cli._options import PathOrS3, channel, folder_output, jobs, roles


@click.command("audit")
@click.argument("corpus", type=PathOrS3())
@click.option(
    "--target", metavar="COLUMN", help="The column of the manifest that gives each speaker's group."
)
@click.option(
    "--against",
    metavar="OTHER_CORPUS",
    type=PathOrS3(),
    help="Compare CORPUS with this corpus, instead of comparing the groups of a --target.",
)
@folder_output("out", "The folder to write audit.json and report.html to.")
@click.option(
    "--wav2vec2",
    is_flag=True,
    help="Describe the background sound by wav2vec 2.0 instead of MFCCs. This needs the `torch` "
    "extra.",
)
@click.option(
    "--seed",
    type=click.IntRange(min=0),
    default=0,
    metavar="N",
    help="The random seed of the folds and the permutations.  [default: 0]",
)
@roles
@channel
@jobs
def command(corpus: Path | str, out: Path, **options: Any) -> None:
    """Test whether recording conditions give the groups away.

    CORPUS is a manifest, or a folder with manifest.csv, on a disk or at s3://bucket/prefix.
    """
    from speechnorms.analysis.detection import audit_corpus

    audit = audit_corpus(corpus, out, **options)
    if audit.provenance.simulated:
        click.echo("Simulated data is among these recordings.")
    for path, cause in list(audit.unreadable.items())[:5]:
        click.echo(f"Left out {path}: {cause}", err=True)
    if len(audit.unreadable) > 5:
        click.echo(f"Left out {len(audit.unreadable) - 5} more; the report names them.", err=True)
    for paragraph in (audit.answer, *audit.notes):
        click.echo(paragraph)
    click.echo(f"Wrote {out / 'audit.json'}, {out / 'report.html'}")
