"""`speechnorms norms`"""

from dataclasses import fields
from pathlib import Path
from typing import Any

import click

from speechnorms.analysis.cli._options import declarations, folder_output, names, speaker_options
from speechnorms.analysis.norms.options import METHODS, OUTLIER_RULES, Options
from speechnorms.analysis.startup import without_cycle_collection


def _years(ctx: click.Context, param: click.Parameter, text: str) -> list[int]:
    return [click.IntRange(1, 120)(each, param, ctx) for each in names(ctx, param, text) or ()]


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
    "--adjust",
    metavar="COLUMNS",
    multiple=True,
    callback=lambda ctx, param, given: names(ctx, param, ",".join(given)),
    help="Numeric columns that limits follow, besides age, such as education_years.",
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
    "--best",
    metavar="A,B",
    callback=names,
    help="Features whose best trial counts, not the mean.  [default: phonation time and the like]",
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
    "--list-outliers",
    metavar="FILE",
    type=click.Path(dir_okay=False, path_type=Path),
    help="A CSV file outside the folder, for the outliers with their speakers.",
)
@click.option(
    "--cluster-threshold",
    metavar="R",
    default=Options.cluster_threshold,
    help="The least correlation within a cluster of features.",
)
@click.option(
    "--population", metavar="TEXT", default="", help="Who the speakers are, for patients' pages."
)
@click.option("--all-takes", is_flag=True, help="Use accepted retakes and later visits too.")
@declarations
@speaker_options
@without_cycle_collection()
def command(table: Path, folder: Path, list_outliers: Path | None, **arguments: Any) -> None:
    """Make reference intervals and a report from a feature table.

    TABLE is the output of `measure`, or any CSV or workbook with a speaker column.
    """
    from speechnorms.analysis.progress import working

    with working("Making norms"):  # the imports and several quick steps add up
        from speechnorms.analysis.norms import build_norms, write_norms
        from speechnorms.analysis.norms.outputs import REPORT, TABLE, check_folder

        check_folder(folder, table, list_outliers)
        choices = {field.name: arguments.pop(field.name) for field in fields(Options)}
        for listed in ("age_bands", "upper_only", "lower_only"):
            choices[listed] = tuple(choices[listed] or ())
        norms = build_norms(table, options=Options(**choices), **arguments)
        write_norms(norms, folder, list_outliers=list_outliers)
    if norms.provenance.simulated:
        click.echo("Simulated data: these norms describe no real population.")
    for line in norms.summary:
        click.echo(line)
    click.echo(f"Wrote {folder / TABLE} and {folder / REPORT}")
    if list_outliers:
        click.echo(f"Wrote {list_outliers}, which names speakers. Keep it private.")
