"""`speechnorms transcribe`."""

from pathlib import Path
from typing import Any

import click

from speechnorms.analysis.cli import _options


@click.command("transcribe")
@click.argument("corpus", type=_options.PathOrS3())
@_options.table_output
@_options.model
@_options.jobs
@_options.cluster
@_options.channel
def command(corpus: Path | str, out: Path, **options: Any) -> None:
    """Transcribe the takes of CORPUS that have no transcript.

    CORPUS is a manifest, or a folder with manifest.csv, on a disk or at s3://bucket/prefix. The
    output is a manifest too: correct it in a spreadsheet, then give it to `measure`. A run that was
    stopped goes on where it ended, and a later run keeps your corrections.
    """
    from speechnorms.analysis.transcripts import transcribe_corpus

    table = transcribe_corpus(corpus, out, **options)
    sources = table["transcript_source"][table["transcript_source"] != ""].value_counts()
    click.echo(f"{sources.sum()} of {len(table)} takes have a transcript in {out}.")
    for source, count in sources.items():
        click.echo(f"  {source}: {count}")
    failed = table[table["transcript_missing"] != ""]
    _options.echo_failures(failed, "transcript_missing")
    if len(failed) and sources.empty:
        raise SystemExit(1)
    if sources.empty:
        click.echo("Only spontaneous, reading and sequence tasks are transcribed.")
    else:
        click.echo(f"Correct them there if you wish, then give {out} to `speechnorms measure`.")
