"""Arguments and options that several commands share."""

from pathlib import Path

import click

study_folder = click.argument(
    "folder", metavar="DIR", type=click.Path(file_okay=False, path_type=Path)
)
yes = click.option("--yes", is_flag=True, help="Do it. Without this, nothing changes.")
