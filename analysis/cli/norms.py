"""`speechnorms norms`"""

from pathlib import Path
from typing import Any

import click

from speechnorms.analysis.cli._options import folder_output, names, row_per_speaker
from speechnorms.analysis.norms.options import METHODS, OUTLIER_RULES, Options


def _years(ctx: click.Context, param: click.Parameter, text: str) -> list[int]:
    return [click.IntRange(1, 120)(each, param, ctx) for each in names(ctx, param, text) or ()]


def _pair(_ctx: click.Context, _param: click.Parameter, text: str | None) -> tuple[str, str] | None:
    if text is None:
        return None
    column, equals, value = map(str.strip, text.partition("="))
    if not (column and equals):
        raise click.BadParameter("Write a column and its value, as in status=0.")
    return column, value


@click.command("norms", context_settings={"show_default": True})
@click.argument("table", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@folder_output("folder", "Folder for norms.csv, norms.xlsx, report.html and the rest.")
@click.option(
    "--by",
    metavar="COLUMNS",
    callback=names,
    help="Columns to partition by, singly and crossed.  [default: sex or gender, and age]",
)
@click.option(
    "--age-bands", metavar="AGES", default="50", callback=_years, help="Where new bands start."
)
@click.option(
    "--features",
    metavar="A,B",
    callback=names,
    help="Columns to make norms for.  [default: every measurement]",
)
@click.option(
    "--method",
    type=click.Choice(METHODS, case_sensitive=False),
    default=Options.method,
    help="How the limits are found.",
)
@click.option("--bootstrap", is_flag=True, help="Confidence intervals by resampling speakers.")
@click.option("--resamples", metavar="N", default=Options.resamples, help="For the bootstrap.")
@click.option(
    "--seed",
    metavar="N",
    type=click.IntRange(min=0),
    default=Options.seed,
    help="For the bootstrap.",
)
@click.option(
    "--upper-only", metavar="A,B", callback=names, help="Features with no lower limit, or all."
)
@click.option(
    "--lower-only", metavar="A,B", callback=names, help="Features with no upper limit, or all."
)
@click.option(
    "--outliers",
    type=click.Choice(OUTLIER_RULES, case_sensitive=False),
    default=Options.outliers,
    help="The rule by which limits are shown both ways.",
)
@click.option("--drop-outliers", is_flag=True, help="Give the limits without that rule's outliers.")
@click.option(
    "--cluster-threshold",
    metavar="R",
    default=Options.cluster_threshold,
    help="The least correlation within a cluster of features.",
)
@click.option("--controls", metavar="COLUMN=VALUE", callback=_pair, help="Use only these rows.")
@click.option("--all-takes", is_flag=True, help="From our own corpora, use accepted retakes too.")
@row_per_speaker
def command(
    table: Path,
    folder: Path,
    by: list[str] | None,
    features: list[str] | None,
    all_takes: bool,
    controls: tuple[str, str] | None,
    row_per_speaker: bool,
    **choices: Any,
) -> None:
    """Make reference intervals and a report from a feature table.

    TABLE is the output of `measure`, or any CSV or workbook with a speaker column.
    """
    from speechnorms.analysis.progress import working

    with working("Making norms"):  # the imports and several quick steps add up
        from speechnorms.analysis.norms import build_norms, write_norms
        from speechnorms.analysis.norms.folder import REPORT, TABLE, check_folder
        from speechnorms.analysis.norms.limits import MIN_SPEAKERS

        check_folder(folder, table)
        for listed in ("age_bands", "upper_only", "lower_only"):
            choices[listed] = tuple(choices[listed] or ())
        norms = build_norms(
            table,
            by=by,
            features=features,
            options=Options(**choices),
            row_per_speaker=row_per_speaker,
            all_takes=all_takes,
            controls=controls,
        )
        write_norms(norms, folder)
    if norms.provenance.simulated:
        click.echo("Simulated data: these norms describe no real population.")
    cells = norms.cells
    with_limits = sum(cell.interval is not None for cell in cells)
    click.echo(f"Speakers: {norms.n_speakers}. Rows with limits: {with_limits} of {len(cells)}.")
    if with_limits < len(cells):
        click.echo(
            f"A row needs {MIN_SPEAKERS} speakers for limits; its status says what it lacks."
        )
    for line in [*norms.exclusions, *norms.notes]:
        click.echo(line)
    click.echo(f"Wrote {folder / TABLE} and {folder / REPORT}")
