"""`speechnorms adopt`"""

from pathlib import Path

import click

from speechnorms.analysis.cli._options import norms_folder, row_per_speaker, task


@click.command("adopt")
@click.argument("takes", metavar="TABLE_OR_CORPUS", type=click.Path(exists=True, path_type=Path))
@norms_folder
@click.option(
    "-o", "--output", "out", metavar="CSV", required=True, type=click.Path(path_type=Path)
)
@task
@row_per_speaker
def command(takes: Path, norms: Path, out: Path, task: str | None, row_per_speaker: bool) -> None:
    """Check that norms hold at your site, on 20 healthy speakers.

    This is CLSI EP28's verification. Each partition needs its own 20.
    """
    from speechnorms.analysis.norms import check_adoption

    table = check_adoption(
        takes, norms, out, task=task, row_per_speaker=row_per_speaker, progress=True
    )
    counts = ", ".join(
        f"{decision} {n}" for decision, n in table["decision"].value_counts().items()
    )
    for line in [f"Intervals: {counts}.", *table.attrs["notes"], f"Wrote {out}"]:
        click.echo(line)
