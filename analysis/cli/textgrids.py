"""`speechnorms textgrids`"""

from pathlib import Path

import click

from speechnorms.analysis.cli._options import PathOrS3, folder_output


@click.command("textgrids")
@click.argument("corpus", type=PathOrS3())
@folder_output("folder", "The corpus's own folder puts each beside its audio.")
@click.option(
    "--jobs", type=click.IntRange(min=1), metavar="N", help="Processes. By default, one a core."
)
def command(corpus: Path | str, folder: Path, jobs: int | None) -> None:
    """Write each take's segments and syllables as a Praat TextGrid."""
    from speechnorms.analysis.reports.textgrids import write_textgrids

    done = write_textgrids(corpus, folder, jobs=jobs)
    click.echo(f"TextGrids written to {folder}: {len(done.written)}.")
    if done.kept:
        click.echo(f"Already there, and left as they are: {len(done.kept)}.")
    for problem in done.problems:
        click.echo(f"  {problem}", err=True)
