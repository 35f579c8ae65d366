from contextlib import ExitStack

import pytest

from tests.collector.browser.person import CHROMIUM, chromium_person


@pytest.fixture(scope="session")
def playwright():
    if not CHROMIUM:
        pytest.skip("needs Chromium on PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright


@pytest.fixture
def new_person(playwright, tmp_path):
    with ExitStack() as stack:
        yield lambda **options: stack.enter_context(
            chromium_person(playwright, tmp_path, **options)
        )


@pytest.fixture
def person(new_person):
    return new_person()
