import pytest

from tests.docs.reader import Reader


@pytest.fixture
def reader(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with Reader() as reader:
        yield reader
