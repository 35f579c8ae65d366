"""`speechnorms adopt`"""

from pathlib import Path
from typing import Any

import click

from speechnorms.analysis.cli._options import (
    PathOrS3,
    channel,
    declarations,
    norms_folder,
    row_per_speaker,
    table_output,
    task,
)


@click.command("adopt")
@click.argument("takes", metavar="TABLE_OR_CORPUS", type=PathOrS3())
@norms_folder
@table_output
@task
@declarations
@row_per_speaker
@channel
def command(takes: Path | str, norms: Path, out: Path, **options: Any) -> None:
    """Check that norms hold at your site, on 20 healthy speakers.

    TABLE_OR_CORPUS is a feature table or a corpus of those speakers. This is the verification of
    the guideline CLSI EP28. Each partition needs its own 20 speakers.
    """
    from speechnorms.analysis.progress import working

    with working("Checking the norms"):  # the imports and several quick steps add up
        from speechnorms.analysis.norms import check_adoption

        table = check_adoption(takes, norms, out, **options)
    counts = ", ".join(
        f"{decision} {n}" for decision, n in table["decision"].value_counts().items()
    )
    for line in [f"Intervals: {counts}.", *table.attrs["notes"], f"Wrote {out}"]:
        click.echo(line)
