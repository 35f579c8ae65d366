"""`speechnorms textgrids`."""

from pathlib import Path

import click

from speechnorms.analysis.cli import _options


@click.command("textgrids")
@click.argument("corpus", type=_options.PathOrS3())
@_options.folder_output(
    "folder",
    "The folder to write to. Give the corpus's own folder to put each TextGrid beside its audio.",
)
@_options.jobs
@_options.channel
def command(corpus: Path | str, folder: Path, jobs: int | None, channel: str | None) -> None:
    """Write each take's segments and syllables as a Praat TextGrid.

    CORPUS is a manifest, or a folder with manifest.csv. No TextGrid is ever overwritten.
    """
    from speechnorms.analysis.reports.textgrids import write_textgrids

    done = write_textgrids(corpus, folder, jobs=jobs, channel=channel)
    click.echo(f"TextGrids written to {folder}: {len(done.written)}.")
    if done.kept:
        click.echo(f"Already there, and left as they are: {len(done.kept)}.")
    for problem in done.problems[:5]:
        click.echo(f"  {problem}", err=True)
    if len(done.problems) > 5:
        click.echo(f"  and {len(done.problems) - 5} more.", err=True)
    if not (done.written or done.kept):
        raise SystemExit(1)
