"""`speechnorms norms`"""

from pathlib import Path

import click


def _names(ctx: click.Context, param: click.Parameter, text: str | None) -> list[str] | None:
    return None if text is None else [name.strip() for name in text.split(",") if name.strip()]


@click.command("norms")
@click.argument("table", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option(
    "-o",
    "--output",
    "folder",
    metavar="DIR",
    required=True,
    type=click.Path(file_okay=False, path_type=Path),
    help="Folder for norms.csv and report.html.",
)
@click.option(
    "--by",
    metavar="COLUMNS",
    callback=_names,
    help="Columns to partition by, such as sex,site.  [default: sex, or else gender]",
)
@click.option(
    "--features",
    metavar="A,B",
    callback=_names,
    help="Columns to make norms for.  [default: every measurement]",
)
@click.option(
    "--row-per-speaker", is_flag=True, help="Each row is another person: no speaker column needed."
)
def command(
    table: Path,
    folder: Path,
    by: list[str] | None,
    features: list[str] | None,
    row_per_speaker: bool,
) -> None:
    """Make reference intervals and a report from a feature table.

    TABLE is the output of `measure`, or any CSV or workbook with a speaker column.
    """
    from speechnorms.analysis.norms import build_norms
    from speechnorms.analysis.norms.folder import REPORT, TABLE, write_norms
    from speechnorms.analysis.norms.limits import MIN_SPEAKERS

    norms = build_norms(
        table, by=by, features=features, row_per_speaker=row_per_speaker, progress=True
    )
    write_norms(norms, folder)
    if norms.provenance.simulated:
        click.echo("Simulated data: these norms describe no real population.")
    cells = norms.cells
    with_limits = sum(cell.interval is not None for cell in cells)
    click.echo(f"Speakers: {norms.n_speakers}. Rows with limits: {with_limits} of {len(cells)}.")
    if with_limits < len(cells):
        click.echo(f"A row needs {MIN_SPEAKERS} speakers for limits.")
    for exclusion in norms.exclusions:
        click.echo(f"Takes left out ({exclusion.reason.lower()}): {exclusion.n_takes}.")
    for note in norms.notes:
        click.echo(note)
    click.echo(f"Wrote {folder / TABLE} and {folder / REPORT}")
