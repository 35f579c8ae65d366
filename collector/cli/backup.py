"""`speechnorms backup`"""

from pathlib import Path

import click

from speechnorms.collector.cli._shared import study_folder


@click.command("backup")
@study_folder
@click.option(
    "-o",
    "--output",
    metavar="BACKUP",
    required=True,
    type=click.Path(file_okay=False, path_type=Path),
    help="A new folder, or the folder that holds this study's last backup.",
)
def command(folder: Path, output: Path) -> None:
    """Back up a study, which may be running.

    DIR is the study's folder. A later run copies only new audio, and erases from the backup the
    speakers who have withdrawn since.
    """
    from speechnorms.collector.backups import back_up

    done = back_up(folder, output)
    click.echo(f"Takes in {output}: {done.n_takes}. Files copied now: {done.n_files_copied}.")
    for name, copy in done.outside.items():
        click.echo(f"{name} lies outside the study's folder. Its copy is {copy}.")
    for key in done.damaged:
        click.echo(f"  missing or damaged: {key}")
    if done.damaged:
        raise click.ClickException(
            f"Takes with no good copy in the study or this backup: {len(done.damaged)}. All else "
            "is backed up. If another backup has them, use `verify DIR --mend-from BACKUP`."
        )
