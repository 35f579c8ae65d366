"""What the docs mention exists: commands, options, functions, files and links."""

import re
from functools import cache
from importlib import import_module

import click
import pytest

from docs import generated
from speechnorms.analysis.features.catalogue import CATALOGUE
from speechnorms.collector.cli import main
from tests.docs.pages import FENCED, FUNCTIONS, PAGES, ROOT

OPTION = re.compile(r"(?<![\w-])--?[a-z][a-z0-9-]*")


def command_lines(text):
    """What follows `speechnorms` in fenced, indented and inline code."""
    prose = FENCED.sub("", text)
    code = [code for named, code in FENCED.findall(text) if named != "python"]
    code += re.findall(r"^    (.*)", prose.replace("\\\n", " "), re.MULTILINE)
    code += [span.replace("\n", " ") for span in re.findall(r"`([^`]+)`", prose)]
    lines = "\n".join(code).replace("\\\n", " ")
    # The word twice is a folder or service of that name, as in `systemctl`.
    return re.findall(
        r"(?:^|[ /])speechnorms +(?!speechnorms)([a-z][^#&;>\n]*)", lines, re.MULTILINE
    )


def options_of(command):
    options = [each for each in command.params if isinstance(each, click.Option)]
    return [{*each.opts, *each.secondary_opts} for each in options]


@cache
def on_the_site(page):
    return generated.expand(page.stem, page.read_text("utf-8"))


def anchors(page):
    headings = re.findall(r"^#+ (.*)", FENCED.sub("", on_the_site(page)), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_command_line_names_a_real_command_and_options():
    lines = [(page, line) for page, text in PAGES.items() for line in command_lines(text)]
    assert len(lines) > len(main.commands)
    for page, line in lines:
        name = line.split()[0]
        assert name in main.commands, f"{page}: {line}"
        real = {"--help"}.union(*options_of(main.commands[name]))
        assert set(OPTION.findall(line)) <= real, f"{page}: {line}"


def test_the_site_lists_every_command_and_option():
    sections = dict(re.findall(r"^### (\S+)\n((?:(?!#).*\n)*)", generated.commands(), re.M))
    assert set(sections) == set(main.commands)
    for name, command in main.commands.items():
        assert set().union(*options_of(command)) <= set(OPTION.findall(sections[name]))


@pytest.mark.parametrize("name", sorted(main.commands))
def test_the_help_explains_every_argument_and_option(name):
    command = main.commands[name]
    context = click.Context(command)
    for each in command.params:
        if isinstance(each, click.Option):
            _, text = each.get_help_record(context)
            assert re.match(r"[A-Z`]\S*( \S+){3,}\.", text), each.name
        else:
            placeholders = re.findall(r"[A-Z_]+", each.make_metavar(context))
            assert all(placeholder in command.help for placeholder in placeholders)


def test_the_site_lists_every_feature_on_its_group_s_page():
    for name, feature in CATALOGUE.items():
        assert f"\n`{name}`: " in on_the_site(ROOT / f"docs/measures/{feature.group}.md")


def test_every_relative_link_and_anchor_resolves():
    links = [
        (page, link)
        for page, text in PAGES.items()
        for link in re.findall(r"(?:\]\(|src=\")(?!\w+:)([^)\" ]+)", FENCED.sub("", text))
    ]
    assert links
    for page, link in links:
        path, _, anchor = link.partition("#")
        target = (ROOT / page).parent / path if path else ROOT / page
        assert target.exists(), f"{page}: {link}"
        assert not anchor or anchor in anchors(target), f"{page}: {link}"


def test_the_python_page_gives_every_command_a_function_that_exists():
    assert {command for command, _, _ in FUNCTIONS} - {""} == set(main.commands)
    for _, module, names in FUNCTIONS:
        for name in names:
            assert callable(getattr(import_module(module), name))


def test_the_architecture_names_every_folder_and_nothing_that_is_gone():
    tables = re.findall(r"^\| Under `(\w+)/`.*\n((?:\|.*\n)+)", PAGES["docs/architecture.md"], re.M)
    assert [package for package, _ in tables] == ["collector", "analysis"]
    for package, rows in tables:
        named = set(re.findall(r"`([\w.]+)/?`", " ".join(re.findall(r"^\|(.*?)\|", rows, re.M))))
        folders = {path.parent.name for path in (ROOT / package).glob("*/__init__.py")}
        modules = {path.name for path in (ROOT / package).glob("[!_]*.py")}
        assert named == folders | modules
