"""`speechnorms rotate-secret`"""

from pathlib import Path

import click

from speechnorms.collector.cli._shared import study_folder


@click.command("rotate-secret")
@study_folder
@click.option(
    "--lost",
    is_flag=True,
    help="Go on although no copy of the old secret is left. The withdrawal links that it made "
    "then stop working.",
)
def command(folder: Path, lost: bool) -> None:
    """Replace a leaked secret.

    DIR is the study's folder. Withdrawal links keep working, and everyone is signed out. A running
    server answers 503 until you restart it. If you use SPEECHNORMS_SECRET, run this with the old
    value.
    """
    from speechnorms.collector.backups import rotate_secret

    done = rotate_secret(folder, lost=lost)
    if done.secret_file:
        click.echo(f"The old secret opens nothing now. The new one is in {done.secret_file}.")
    else:
        click.echo("The old secret opens nothing now. Make a new one with `openssl rand -hex 32`,")
        click.echo("and put it in SPEECHNORMS_SECRET on every node.")
    if done.are_links_kept:
        click.echo("Withdrawal links keep working. Restart the server, and back up again.")
    else:
        click.echo("Withdrawal links that the lost secret made do not work; `withdraw` still does.")
        click.echo("Restart the server, and back up to a new folder.")
