"""The `speechnorms` command.

Each subcommand imports its library when it runs, so that `--help` answers at once and the analysis
commands never load Flask.
"""

import errno
import pkgutil
from importlib import import_module
from typing import Any

import click

from speechnorms.analysis.cli._options import with_flags
from speechnorms.analysis.errors import SpeechnormsError
from speechnorms.analysis.interrupts import ctrl_c_kept
from speechnorms.analysis.startup import tune_process

_PACKAGES = (__name__, "speechnorms.analysis.cli")
# The help lists commands in the order of the data's path. Any not named here come last.
SECTIONS = {
    "Collect": "demo init serve rehearse export",
    "Recruit and pay": "launch recruit invite due review pay",
    "Look after a study": "backup verify restore rotate-secret withdraw",
    "Measure": "manifest check transcribe measure draw textgrids voices",
    "Make and use norms": "norms adopt score",
    "Detect": "audit classify pretrain predict mcnemar",
}


class _Commands(click.Group):
    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, self.commands))
        rows = {
            name: (name.ljust(width), command.get_short_help_str(formatter.width - width - 4))
            for name, command in self.commands.items()
        }
        for title, names in SECTIONS.items():
            with formatter.section(title):
                formatter.write_dl([rows.pop(name) for name in names.split()])
        if rows:
            with formatter.section("Other"):
                formatter.write_dl(list(rows.values()))

    def invoke(self, ctx: click.Context) -> Any:
        try:
            with ctrl_c_kept():
                return super().invoke(ctx)
        except SpeechnormsError as error:
            command = self.commands[str(ctx.invoked_subcommand)]
            raise click.ClickException(with_flags(str(error), command, self.commands)) from None
        except OSError as error:
            if error.errno == errno.ENOSPC:  # A failed write does not name its file.
                raise click.ClickException(
                    "The disk is full. Make room, and run it again."
                ) from None
            if error.filename is None:
                raise
            raise click.ClickException(f"{error.filename}: {error.strerror}.") from None


@click.group(cls=_Commands)
@click.version_option(package_name="speechnorms")
def main() -> None:
    """Collect speech from a crowd, and turn it into norms.

    The usual path is init, serve, export, measure, norms. `demo` runs it all.
    """
    tune_process()


for _package in map(import_module, _PACKAGES):
    for _module in pkgutil.iter_modules(_package.__path__):
        if not _module.name.startswith("_"):
            main.add_command(import_module(f"{_package.__name__}.{_module.name}").command)
