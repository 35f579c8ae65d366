"""The `speechnorms` command.

Each subcommand imports its library when it runs, so that `--help` answers at once and the analysis
commands never load Flask.
"""

import pkgutil
from importlib import import_module
from typing import Any

import click

from speechnorms.analysis.errors import SpeechnormsError

_PACKAGES = (__name__, "speechnorms.analysis.cli")


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except SpeechnormsError as error:
            raise click.ClickException(str(error)) from None
        except OSError as error:
            if error.filename is None:
                raise
            raise click.ClickException(f"{error.filename}: {error.strerror}.") from None


@click.group(cls=_Commands)
@click.version_option(package_name="speechnorms")
def main() -> None:
    """Collect speech from a crowd, and turn it into norms.

    The usual path is init, serve, export, measure, norms. `demo` runs it all.
    """


for _package in map(import_module, _PACKAGES):
    for _module in pkgutil.iter_modules(_package.__path__):
        if not _module.name.startswith("_"):
            main.add_command(import_module(f"{_package.__name__}.{_module.name}").command)
