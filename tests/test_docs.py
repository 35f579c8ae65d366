"""The docs against the product: examples run, commands and options exist, links resolve."""

import re
import shlex
from importlib import import_module
from pathlib import Path

import click
import pandas as pd
import pytest
from click.testing import CliRunner

from speechnorms.collector.cli import main
from tests import signals

ROOT = Path(__file__).parents[1]
PAGES = {
    page.relative_to(ROOT).as_posix(): page.read_text(encoding="utf-8")
    for page in [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
}
FENCED = re.compile(r"^```(\w*)\n(.*?)^```", re.MULTILINE | re.DOTALL)
OPTION = re.compile(r"(?<![\w-])--?[a-z][a-z0-9-]*")


def examples(page, language):
    return [code for named, code in FENCED.findall(PAGES[page]) if named == language]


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


def anchors(page):
    headings = re.findall(r"^#+ (.*)", FENCED.sub("", page.read_text("utf-8")), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_command_line_names_a_real_command_and_options():
    lines = [(page, line) for page, text in PAGES.items() for line in command_lines(text)]
    assert len(lines) > len(main.commands)
    for page, line in lines:
        name = line.split()[0]
        assert name in main.commands, f"{page}: {line}"
        real = {"--help"}.union(*options_of(main.commands[name]))
        assert set(OPTION.findall(line)) <= real, f"{page}: {line}"


@pytest.mark.parametrize("name", sorted(main.commands))
def test_every_option_is_on_a_page_that_names_its_command(name):
    pages = [text for text in PAGES.values() if re.search(rf"(`|speechnorms ){name}\b", text)]
    assert pages
    shown = set(OPTION.findall("\n".join(pages)))
    assert [each for each in options_of(main.commands[name]) if not each & shown] == []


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
    rows = re.findall(r"^\|(.*)\| `(speechnorms\.\S+)` \|(.*)\|", PAGES["docs/python.md"], re.M)
    assert {command.strip(" `") for command, _, _ in rows} - {""} == set(main.commands)
    for _, module, names in rows:
        for name in re.findall(r"\w+", names):
            assert callable(getattr(import_module(module), name))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Forty controls at 181 to 220 Hz, a patient far below them, and a new one among them."""
    folder = tmp_path_factory.mktemp("own")
    pitches_hz = {f"C{n:02}": 180 + n for n in range(1, 41)} | {"P01": 140}
    files = {f"recordings/{name}/vowel_a.wav": f0_hz for name, f0_hz in pitches_hz.items()}
    for seed, (path, f0_hz) in enumerate((files | {"new.wav": 200}).items()):
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        samples = signals.vowel(3, f0_hz=f0_hz, jitter_pct=0.4, hnr_db=25, seed=seed)
        signals.write_audio(folder / path, samples)
    groups = ["control"] * 40 + ["patient"]
    sheet = pd.DataFrame({"ID": list(pitches_hz), "Sex": "F", "Age": 67, "Group": groups})
    sheet.to_excel(folder / "speakers.xlsx", index=False)
    return folder


def pitch_scored(out):
    [row] = pd.read_csv(out / "scores.csv").query("feature == 'f0_mean_hz'").itertuples()
    assert f"Speaker {row.speaker}" in (out / "report.html").read_text(encoding="utf-8")
    # Of 40, the limits have ranks 0.025 * 41 = 1.025 and 0.975 * 41 = 39.975.
    assert (row.lower, row.upper) == pytest.approx((181.025, 219.975), abs=0.5)
    return row.speaker, row.position


@pytest.fixture
def here(folder, monkeypatch):
    """Measurements are kept between the examples, but what the tests read is made afresh."""
    monkeypatch.chdir(folder)
    for output in ("manifest.csv", "norms/norms.tex", "norms/reference.json", "P01/scores.csv"):
        (folder / output).unlink(missing_ok=True)
    return folder


def test_the_walk_by_command(here):
    for line in "".join(examples("docs/own-recordings.md", "sh")).splitlines():
        result = CliRunner().invoke(main, shlex.split(line)[1:], catch_exceptions=False)
        assert result.exit_code == 0, result.output
    assert "hnr" in (here / "norms/norms.tex").read_text(encoding="utf-8")
    assert pitch_scored(here / "P01") == ("P01", "below")
    assert pitch_scored(here / "P02") == ("P02", "within")


def test_the_walk_from_python(here):
    exec("".join(examples("docs/python.md", "python")), {})
    assert pitch_scored(here / "P01") == ("P01", "below")


def test_one_speaker_of_a_manifest_is_scored(here):
    exec("".join(examples("docs/python.md", "python")), {})
    asked = ["score", "manifest.csv", "--norms", "norms", "-o", "one", "--speaker"]
    assert CliRunner().invoke(main, [*asked, "P01"]).exit_code == 0
    assert pitch_scored(here / "one") == ("P01", "below")
    assert "has no speaker 'P1'" in CliRunner().invoke(main, [*asked, "P1"]).output
