"""`speechnorms check`."""

from pathlib import Path

import click

from speechnorms.analysis.cli._options import PathOrS3, table_output


@click.command("check")
@click.argument("corpus", type=PathOrS3())
@table_output
@click.option(
    "--model",
    metavar="NAME",
    help="A Whisper model's hub name or CTranslate2 folder. By default, the live check's.",
)
@click.option(
    "--jobs", type=click.IntRange(min=1), metavar="N", help="Takes at once. By default, one a core."
)
def command(corpus: Path | str, out: Path, model: str | None, jobs: int | None) -> None:
    """Check whether each recording in CORPUS does its task.

    CORPUS is a manifest, or a folder with manifest.csv, on a disk or at s3://bucket/prefix.
    The check is the one that speakers get.
    """
    from speechnorms.analysis.checks import check_corpus
    from speechnorms.analysis.transcribe.whisper import DEFAULT_MODEL

    table = check_corpus(corpus, out, model=model or DEFAULT_MODEL, jobs=jobs)
    click.echo(f"Accepted {table['accepted'].sum()} of {len(table)} recordings. Wrote {out}.")
    for reason, count in table["reason"][table["reason"] != "ok"].value_counts().items():
        click.echo(f"  {reason}: {count}")
