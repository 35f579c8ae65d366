"""`speechnorms restore`"""

from pathlib import Path

import click

from speechnorms.collector.cli._shared import study_folder


@click.command("restore")
@click.argument("backup", type=click.Path(exists=True, file_okay=False, path_type=Path))
@study_folder
def command(backup: Path, folder: Path) -> None:
    """Make a study from a backup. Nothing is overwritten.

    BACKUP is a folder that `backup` wrote. DIR is a new folder, or a study that has lost its
    database or its secret. If SPEECHNORMS_DATABASE_URL and SPEECHNORMS_STORAGE_URL are set, the
    study's data goes there.
    """
    from speechnorms.collector.backups import restore

    done = restore(backup, folder)
    if done.is_secret_only:
        click.echo(f"Restored the secret of {folder}. Its data was whole, and is as it was.")
        return
    click.echo(f"Restored {folder} as of {done.made_at:%Y-%m-%d %H:%M} UTC. Takes: {done.n_takes}.")
    click.echo(
        "Anyone who withdrew after that is back in the study, unless its list of withdrawals "
        "(`withdrawn/`) was kept. If it was not, `withdraw` them again."
    )
    for name in done.kept:
        click.echo(f"Kept your {name}, which differs from the backup's.")
    for place in done.left_behind:
        click.echo(
            f"{place} holds data from before the restore, which withdrawals do not reach. "
            "Unless another study uses it, delete it once you need nothing from it."
        )
    for key, fault in done.faults.items():
        click.echo(f"  {fault}: {key}")
    if done.faults:
        raise click.ClickException(
            f"Takes that are not whole: {len(done.faults)}. All else is restored. "
            "If another backup has them, use `verify DIR --mend-from BACKUP`."
        )
