"""`speechnorms verify`"""

from pathlib import Path

import click

from speechnorms.collector.cli._shared import study_folder


@click.command("verify")
@study_folder
@click.option(
    "--mend-from",
    metavar="BACKUP",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="First copy any missing files from this backup. No file is overwritten.",
)
def command(folder: Path, mend_from: Path | None) -> None:
    """Check every acknowledged take against its checksum.

    DIR is a study, which may be running, or a backup. The exit status is 1 if a take is missing or
    damaged.
    """
    from speechnorms.collector.backups import verify

    done = verify(folder, mend_from=mend_from)
    notes = dict.fromkeys(done.mended, "mended") | dict.fromkeys(done.strays, "belongs to no take")
    for key, note in (notes | done.faults).items():
        click.echo(f"  {note}: {key}")
    click.echo(f"Takes that are whole: {done.n_takes - len(done.faults)} of {done.n_takes}.")
    if done.faults:
        raise click.ClickException(
            "Move any damaged file out of the audio, then add --mend-from with a good copy."
        )
