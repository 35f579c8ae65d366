"""The `speechnorms` command."""

import pkgutil
from importlib import import_module
from typing import Any

import click

from speechnorms.analysis import cli as analysis_cli
from speechnorms.analysis.errors import SpeechnormsError


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except SpeechnormsError as error:
            raise click.ClickException(str(error)) from None


@click.group(cls=_Commands)
@click.version_option(package_name="speechnorms")
def main() -> None:
    """Collect speech from a crowd, and turn it into norms."""


for _module in pkgutil.iter_modules(analysis_cli.__path__):
    main.add_command(import_module(f"{analysis_cli.__name__}.{_module.name}").command)
