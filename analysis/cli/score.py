"""`speechnorms score`"""

from pathlib import Path
from typing import Any

import click

from speechnorms.analysis.choices import FIGURE_FORMATS
from speechnorms.analysis.cli._options import (
    PathOrS3,
    channel,
    declarations,
    names,
    norms_folder,
    row_per_speaker,
    stretch,
    task,
)


@click.command("score")
@click.argument("takes", metavar="TABLE_OR_AUDIO", type=PathOrS3())
@norms_folder
@click.option(
    "-o",
    "--output",
    "out",
    metavar="OUT",
    required=True,
    type=click.Path(path_type=Path),
    help="A folder for the scores and the report. If you give NAME.csv instead, the report is "
    "written beside it as NAME.html.",
)
@click.option(
    "--speaker",
    metavar="ID",
    help="Score only this speaker of a table or corpus. For one recording, this is the name on "
    "the report.",
)
@task
@click.option(
    "--sex",
    help="The speaker's sex, which a single recording does not carry. It is set on every take.",
)
@click.option(
    "--age",
    metavar="YEARS",
    type=click.FloatRange(0, 125),
    help="The speaker's age. It is set on every take.",
)
@click.option(
    "--covariate",
    "covariates",
    metavar="COLUMN=NUMBER",
    multiple=True,
    callback=lambda _ctx, _param, given: dict(each.partition("=")[::2] for each in given),
    help="The speaker's value of a column that the norms adjust for, as in education_years=12. "
    "It is set on every take. Repeat the option for each column.",
)
@click.option(
    "--by",
    metavar="COLUMNS",
    callback=names,
    help='Use the partitions by these columns for every feature, or none with "". By default, '
    "each feature uses what the norms recommend for it.",
)
@click.option(
    "--compare",
    metavar="COLUMN",
    help="Also write tables and figures that compare the groups in this column.",
)
@click.option(
    "--figures",
    type=click.Choice(FIGURE_FORMATS, case_sensitive=False),
    help="The file format of the figures that --compare writes.  [default: svg]",
)
@click.option(
    "--local-controls",
    metavar="TABLE",
    type=PathOrS3(),
    help="Other healthy speakers, recorded at the same site. Within each partition, values are "
    "scaled so that these speakers have the mean and SD of the norms.",
)
@click.option(
    "--same-microphone",
    is_flag=True,
    help="Declare that the takes were recorded with the same microphone as the norms. The "
    "features that depend on the microphone are then judged too.",
)
@channel
@stretch
@declarations
@row_per_speaker
def command(takes: Path | str, norms: Path, out: Path, figures: str | None, **options: Any) -> None:
    """Score new speakers against norms.

    TABLE_OR_AUDIO is a feature table, a corpus or one recording.
    """
    from speechnorms.analysis.progress import working

    if figures and options["compare"] is None:
        raise click.UsageError("--figures is for the figures of --compare. Give both.")
    with working("Comparing with the norms"):  # the imports and several quick steps add up
        from speechnorms.analysis.files.locations import locate
        from speechnorms.analysis.norms import score, write_scores
        from speechnorms.analysis.norms.scoring.group_files import comparison_paths
        from speechnorms.analysis.norms.scoring.report import checked_paths
        from speechnorms.analysis.tables.outputs import check_files

        paths = checked_paths(out, locate(takes))
        if options["compare"] is not None:
            check_files([*paths, *comparison_paths(paths)], "score", locate(takes))
        scores = score(takes, norms, **options)
        paths = write_scores(scores, out, figures=figures or "svg")
    if scores.provenance.simulated:
        click.echo("Simulated data is among the norms or the takes.")
    by_group = scores.comparison.summary if scores.comparison else []
    for line in [scores.summary, *scores.remarks, *by_group]:
        click.echo(line)
    click.echo(f"Wrote {', '.join(map(str, paths))}")
