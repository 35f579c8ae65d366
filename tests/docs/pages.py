"""The README and the pages under docs/."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGES = {
    page.relative_to(ROOT).as_posix(): page.read_text(encoding="utf-8")
    for page in [
        ROOT / "README.md",
        ROOT / "CONTRIBUTING.md",
        *sorted((ROOT / "docs").rglob("*.md")),
    ]
}
FENCED = re.compile(r"^```(\w*)\n(.*?)^```", re.MULTILINE | re.DOTALL)
# Each row of the Python page's table: a command, its module and the names there.
FUNCTIONS = [
    (command.strip(" `"), module, re.findall(r"\w+", names))
    for command, module, names in re.findall(
        r"^\|(.*)\| `(speechnorms\.\S+)` \|(.*)\|", PAGES["docs/python.md"], re.MULTILINE
    )
]


def examples(page, language):
    return [code for named, code in FENCED.findall(PAGES[page]) if named == language]
