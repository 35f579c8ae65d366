"""Someone who types a page's examples, from the top, in the current folder."""

import shlex
from contextlib import ExitStack
from pathlib import Path

from click.testing import CliRunner

from speechnorms.collector.cli import main
from tests.collector.helpers import running
from tests.docs.pages import FENCED, PAGES

ADDRESSES = ("https://speech.example.org", "http://127.0.0.1:8000")
# CI itself runs the first. The others never end, or would write in the checkout.
NOT_TYPED = ("make ", "python -m tests.collector.prolific_double", "flask ")


class Reader(ExitStack):
    def __init__(self):
        super().__init__()
        self.url = None  # of this test's own server, which stands in for the docs' addresses
        self.names = {}
        self.after = {}  # a command -> what the page leaves to people once it has run
        self.n_typed = 0

    def follow(self, page):
        for language, code in FENCED.findall(PAGES[page]):
            if language == "python":
                exec(compile(code, page, "exec"), self.names)
                self.n_typed += 1
            elif language == "sh":
                for line in code.splitlines():
                    if not line.startswith(("#", *NOT_TYPED)):
                        self.type(line)
        assert self.n_typed

    def type(self, line):
        for address in ADDRESSES:
            if address in line:
                assert self.url, f"no server stands in for {address}"
                line = line.replace(address, self.url)
        program, *arguments = shlex.split(line, comments=True)
        assert program == "speechnorms", line
        if arguments[0] == "serve":
            _, url, output = self.enter_context(running(*arguments, "--port", 0))
            self.url = url.rstrip("/")
        else:
            result = CliRunner().invoke(main, arguments, catch_exceptions=False)
            assert result.exit_code == 0, f"{line}\n{result.output}"
            output = result.output
        if "-o" in arguments:
            out = Path(arguments[arguments.index("-o") + 1])
            assert any(out.iterdir()) if out.is_dir() else out.stat().st_size, line
        self.n_typed += 1
        self.after.get(arguments[0], lambda: None)()
        return output
