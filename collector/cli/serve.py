"""`speechnorms serve`"""

from pathlib import Path

import click

from speechnorms.collector.cli._shared import announce_and_wait, port_option, study_folder


@click.command("serve")
@study_folder
@port_option
@click.option(
    "--host",
    default="127.0.0.1",
    show_default=True,
    help="The address to listen on. Browsers on other machines can record only over HTTPS.",
)
@click.option(
    "--no-measure",
    is_flag=True,
    help="Do not measure finished visits while the server is idle. This saves memory, but norms "
    "then take longer to make.",
)
def command(folder: Path, port: int, host: str, no_measure: bool) -> None:
    """Serve a study, and print its links.

    DIR is the study's folder. One link is for the speakers, and the other opens the dashboard.
    """
    from speechnorms.analysis.progress import working
    from speechnorms.collector.study import load_study

    with working("Starting"):
        load_study(folder)  # A mistake in the study is reported before the slow imports.
        from speechnorms.collector.serving.logs import log_to_terminal
        from speechnorms.collector.serving.server import Server

        log_to_terminal()
        server = Server(folder, host=host, port=port, measure=not no_measure)
    with server:
        announce_and_wait(server)
