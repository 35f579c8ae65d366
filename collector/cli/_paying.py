"""What the commands that spend money share."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import click


def ids_option(name: str, help_text: str) -> Callable[[Any], Any]:
    """IDs parted by commas or spaces. The option may be repeated, and is None if absent."""

    def split(_ctx: click.Context, _param: click.Parameter, given: tuple[str]) -> list[str] | None:
        ids = " ".join(given).replace(",", " ").split()
        if given and not ids:  # as from an unset shell variable, which must not mean everyone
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


def by_currency(amounts: Iterable[tuple[int, str]]) -> dict[str, list[int]]:
    found = defaultdict(list)
    for cents, currency in amounts:
        found[currency].append(cents)
    return found
