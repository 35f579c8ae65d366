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
@folder_output(
    "folder", "The folder to write norms.csv, norms.xlsx, report.html and the other files to."
)
@click.option(
    "--by",
    metavar="COLUMNS",
    callback=names,
    help="Give separate limits for the values of each of these columns, and for their "
    'combinations. Give "" for no partitions.  [default: sex or gender, and age]',
)
@click.option(
    "--adjust",
    metavar="COLUMNS",
    multiple=True,
    callback=lambda ctx, param, given: names(ctx, param, ",".join(given)),
    help="Let a speaker's limits follow these numeric columns, such as education_years, as well "
    "as age.",
)
@click.option(
    "--age-bands",
    metavar="AGES",
    default="50",
    callback=_years,
    help="The ages at which a new age band starts, as in 40,60.",
)
@click.option(
    "--features",
    metavar="A,B",
    callback=names,
    help="Make norms for these columns, in this order.  [default: every measurement]",
)
@click.option(
    "--best",
    metavar="A,B",
    callback=names,
    help="Use the best trial of these features, and not the mean of the trials. By default, this"
    " is done for maximal efforts such as phonation time.",
)
@click.option(
    "--method",
    type=click.Choice(METHODS, case_sensitive=False),
    default=Options.method,
    help="The statistical method that estimates the limits.",
)
@click.option(
    "--bootstrap",
    is_flag=True,
    help="Find the limits' confidence intervals by resampling the speakers.",
)
@click.option(
    "--resamples",
    metavar="N",
    default=Options.resamples,
    help="How many resamples the bootstrap draws.",
)
@click.option(
    "--seed",
    metavar="N",
    type=click.IntRange(min=0),
    default=Options.seed,
    help="The random seed of the bootstrap.",
)
@click.option(
    "--upper-only",
    metavar="A,B",
    callback=names,
    help="Give these features, or `all`, only an upper limit, at the 95th percentile.",
)
@click.option(
    "--lower-only",
    metavar="A,B",
    callback=names,
    help="Give these features, or `all`, only a lower limit, at the 5th percentile.",
)
@click.option(
    "--outliers",
    type=click.Choice(OUTLIER_RULES, case_sensitive=False),
    default=Options.outliers,
    help="The rule that finds outliers. The report shows the limits both with and without them.",
)
@click.option(
    "--drop-outliers",
    is_flag=True,
    help="Leave the outliers out of the limits in norms.csv. By default they are kept.",
)
@click.option(
    "--list-outliers",
    metavar="FILE",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Write the outliers, with their speakers and values, to this CSV file. It must lie "
    "outside the folder of norms.",
)
@click.option(
    "--cluster-threshold",
    metavar="R",
    default=Options.cluster_threshold,
    help="The lowest absolute correlation that features in one cluster may have.",
)
@click.option(
    "--population",
    metavar="TEXT",
    default="",
    help='Say who the speakers are, as in "US crowdworkers, recorded at home". Each patient\'s '
    "page repeats it.",
)
@click.option(
    "--all-takes",
    is_flag=True,
    help="Also use accepted retakes and later visits. By default, only the take that counts in "
    "the first visit is used.",
)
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
