"""`speechnorms check`."""

from pathlib import Path

import click

from speechnorms.analysis.cli import _options


@click.command("check")
@click.argument("corpus", type=_options.PathOrS3())
@_options.table_output
@click.option(
    "--model",
    metavar="NAME",
    help="The Whisper model that checks the words, as a Hugging Face name or a CTranslate2 "
    "folder.  [default: openai/whisper-tiny]",
)
@_options.jobs
@_options.channel
def command(
    corpus: Path | str, out: Path, model: str | None, jobs: int | None, channel: str | None
) -> None:
    """Check whether each recording in CORPUS does its task.

    CORPUS is a manifest, or a folder with manifest.csv, on a disk or at s3://bucket/prefix. The
    check is the same one that speakers get during a study.
    """
    from speechnorms.analysis.checks import check_corpus
    from speechnorms.analysis.transcribe.whisper import LIVE_MODEL

    table = check_corpus(corpus, out, model=model or LIVE_MODEL, jobs=jobs, channel=channel)
    click.echo(f"Accepted {table['accepted'].sum()} of {len(table)} recordings. Wrote {out}.")
    for reason, count in table["reason"][table["reason"] != "ok"].value_counts().items():
        click.echo(f"  {reason}: {count}")
    _options.echo_failures(table.query("reason == 'unreadable' and path != ''"), "advice")
