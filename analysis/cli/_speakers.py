"""The options that say who spoke each row of anyone's table."""

from collections.abc import Callable

import click

from speechnorms.analysis.cli._options import row_per_speaker


def speaker_options(function: Callable) -> Callable:
    column = click.option("--speaker", metavar="COLUMN", help="The column that identifies people.")
    pattern = click.option(
        "--speaker-pattern",
        metavar="REGEX",
        help="The part of that column that is the speaker: the match, or its first group.",
    )
    return column(pattern(row_per_speaker(function)))
