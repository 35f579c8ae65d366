"""Arguments, options and output that several commands share."""

import shlex
import signal
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from speechnorms.collector.paying.cases import Case
    from speechnorms.collector.serving.server import Server

port_option = click.option(
    "--port",
    metavar="N",
    type=click.IntRange(0, 65535),
    default=8000,
    show_default=True,
    help="The port to listen on. With 0, any free port is used.",
)

study_folder = click.argument(
    "folder", metavar="DIR", type=click.Path(file_okay=False, path_type=Path)
)
own_device_option = click.option(
    "--own-device",
    is_flag=True,
    help="Give patients a link for their own device, which can open its visit again. By default "
    "a patient's link opens it only once, since the device may be a clinic's.",
)
yes = click.option(
    "--yes",
    is_flag=True,
    help="Carry the action out. Without this option, the command only shows what it would do.",
)


def ids_option(name: str, help_text: str) -> Callable[[Any], Any]:
    """Make an option for IDs separated by commas or spaces. It may repeat, and defaults to None."""

    def split(_ctx: click.Context, _param: click.Parameter, given: tuple[str]) -> list[str] | None:
        ids = " ".join(given).replace(",", " ").split()
        if given and not ids:  # An unset shell variable must not mean everyone.
            raise click.BadParameter("It names nobody.")
        return ids or None

    return click.option(name, metavar="IDS", multiple=True, callback=split, help=help_text)


@contextmanager
def explaining_ctrl_c(yes: bool) -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        if yes:
            click.echo(
                "\nPart of this may have been done. Without --yes, the command shows what is left. "
                "Running it again spends nothing twice.",
                err=True,
                nl=False,
            )
        raise


def who(case: "Case") -> str:
    """The submission, participant and speaker of a case, as far as it has them."""
    submission, visit = case.submission, case.visit
    ids = [submission.id, submission.participant_id] if submission else []
    if visit:
        ids = [*(ids or [visit.submission_id or ""]), visit.speaker]
    return "  ".join(ids)


def offer_erasure(folder: Path, n_returned: int) -> None:
    if n_returned:
        click.echo(
            f"Speakers who returned the study, and whose data is still stored: {n_returned}. "
            "Returning is how a person withdraws. To erase them: "
            f"speechnorms withdraw {shlex.quote(str(folder))} --returned"
        )


def announce_and_wait(server: "Server") -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        click.echo(f"Speakers' link: {server.url}/")
        click.echo(f"Dashboard:      {server.dashboard_url}")
        click.echo("Press Ctrl-C to stop.")
        while True:
            time.sleep(0.5)  # A signal that comes just before a sleep is seen only after it.
