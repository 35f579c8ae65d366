"""A Sphinx extension that writes the parts of the site that come from the code.

A page stays plain Markdown. It marks a place with a comment like `<!-- site: features voice -->`.
The paragraph under that comment is for those who read the page in the repository. On the site, the
result of `features("voice")` takes its place.
"""

import inspect
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import astuple
from pathlib import Path
from typing import Any

import click

import speechnorms
from speechnorms.analysis.feature_group import Tolerance
from speechnorms.analysis.features.catalogue import CATALOGUE, GROUPS
from speechnorms.collector.cli import SECTIONS, main

ROOT = Path(__file__).parents[1]
MARK = re.compile(r"^<!-- site: (\w+) ?(.*?) -->\n(?:.+\n)*", re.MULTILINE)
# A public name is listed under the first title that has a package of its module.
PACKAGES = {
    "Running a study": "collector",
    "Checking takes": "checks prompts transcribe",
    "Measuring": "features feature_group language transcripts voices reports",
    "Norms and scores": "norms",
    "Detection": "detection",
    "Reading and writing": "analysis",
}
# Of the modules that `speechnorms` offers, these functions are meant for users.
MEMBERS = {"tables": ["read_table", "numbers", "write_table"], "lexical": ["measure"]}


def _escaped(text: str) -> str:
    """Keep Markdown from reading anything in a text but its backticks."""
    return re.sub(r"(`.*?`)|[\\*<|\[]", lambda found: found[1] or f"\\{found[0]}", text)


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "".join(f"| {' | '.join(row)} |\n" for row in [header, ["---"] * len(header), *rows])


def features(group: str) -> str:
    """List a group's features. A table would be too wide for a phone."""
    return "".join(
        f"`{each.name}`: {each.label}\n"
        f": {_escaped(each.definition)}\\\n  *Unit:* {each.unit}. *Source:* {each.source}\n\n"
        for each in GROUPS[group].features
    )


def tolerances() -> str:
    names = defaultdict(list)
    for name, feature in CATALOGUE.items():
        if feature.tolerance:
            names[astuple(feature.tolerance)].append(f"`{name}`")
    rows = []
    for tolerance in sorted(names, reverse=True):
        *limits, (any_microphone, _) = zip(tolerance, astuple(Tolerance()), strict=True)
        cells = ["" if limit == anything else f"{limit:g}" for limit, anything in limits]
        rows.append([", ".join(names[tolerance]), *cells, "yes" if any_microphone else "no"])
    header = ["Least SNR (dB)", "Longest decay (s)", "Least bandwidth (Hz)", "Most clipping (%)"]
    return _table(["Features", *header, "Any microphone"], rows)


def _command(name: str) -> str:
    command = main.commands[name]
    context = click.Context(command, info_name=name, **command.context_settings)
    usage = " ".join(["speechnorms", name, *command.collect_usage_pieces(context)])
    blocks = [f"### {name}", f"```text\n{usage}\n```"]
    for paragraph in inspect.cleandoc(command.help or "").split("\n\n"):
        is_verbatim = paragraph.startswith("\b")  # This is click's mark for lines that it keeps.
        blocks.append(f"```text{paragraph[1:]}\n```" if is_verbatim else _escaped(paragraph))
    options = (each for each in command.params if isinstance(each, click.Option))
    records = filter(None, (each.get_help_record(context) for each in options))
    blocks += [f"`{flags}`\n: {_escaped(' '.join(text.split()))}" for flags, text in records]
    return "\n\n".join(blocks) + "\n\n"


def commands() -> str:
    return "".join(
        f"## {title}\n\n" + "".join(map(_command, names.split()))
        for title, names in SECTIONS.items()
    )


def _public_objects() -> Iterator[tuple[str, str, str]]:
    """Yield the name, the module and the autodoc directive of all that `speechnorms` offers."""
    stub = (ROOT / "speechnorms/__init__.pyi").read_text("utf-8")
    for module, name in re.findall(r"^from (\S+) import (\w+)", stub, re.MULTILINE):
        found = getattr(speechnorms, name)
        if inspect.ismodule(found):
            for member in MEMBERS[name]:
                path = f"{name}.{member}"
                yield path, found.__name__, f"autofunction:: speechnorms::{path}"
        elif inspect.isclass(found):
            yield name, module, f"autoclass:: speechnorms.{name}"
        elif callable(found):
            yield name, module, f"autofunction:: speechnorms.{name}"
        else:
            yield name, module, f"autodata:: speechnorms{module}.{name}\n   :no-value:"


def functions() -> str:
    sections = {title: f"## {title}\n\n" for title in PACKAGES}
    for _, module, directive in sorted(_public_objects(), key=lambda each: each[0].lower()):
        title = next(t for t in PACKAGES if {*PACKAGES[t].split()} & {*module.split(".")})
        sections[title] += f"```{{eval-rst}}\n.. {directive}\n```\n\n"
    return "".join(sections.values())


def include(name: str) -> str:
    """Give a file at the repository's root, without its title."""
    return (ROOT / name).read_text("utf-8").partition("\n")[2].replace("](docs/", "](")


def _toctree(pages: Iterable[str], *options: str) -> str:
    return "\n".join(["\n```{toctree}", ":hidden:", *options, *pages, "```\n"])


def expand(page: str, text: str) -> str:
    """Give the Markdown that the site shows for a page, such as "measures/voice"."""
    makers = {each.__name__: each for each in (features, tolerances, commands, functions, include)}
    text = MARK.sub(lambda mark: makers[mark[1]](*mark[2].split()), text)
    text = re.sub(r"\]\(((?:\.\./)*)\.\./(CHANGELOG|CONTRIBUTING)\.md", _own_copy, text)
    if page == "index":  # Each section becomes a part of the sidebar, with the page of each row.
        for title, section in re.findall(r"^## (.*)\n((?:(?!#).*\n)*)", text, re.MULTILINE):
            pages = re.findall(r"^\| \[.*?\]\((.*?)\.md\)", section, re.MULTILINE)
            text += _toctree(pages, f":caption: {title}") if pages else ""
    elif page == "measures":
        text += _toctree(f"measures/{group}" for group in GROUPS)
    return text


def _own_copy(link: re.Match[str]) -> str:
    return f"]({link[1]}{link[2].lower()}.md"


def setup(app: Any) -> dict[str, bool]:
    def on_read(_: Any, page: str, source: list[str]) -> None:
        source[0] = expand(page, source[0])

    app.connect("source-read", on_read)
    return {"parallel_read_safe": True}
