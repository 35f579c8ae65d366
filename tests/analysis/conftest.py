import pytest

from speechnorms.analysis.files import s3


@pytest.fixture
def bucket(s3_server, monkeypatch):
    """A new bucket's address, with this process pointed at the server."""
    for name, value in s3_server.environ.items():
        monkeypatch.setenv(name, value)
    s3._client.cache_clear()
    yield f"s3://{s3_server.new_bucket()}"
    s3._client.cache_clear()
