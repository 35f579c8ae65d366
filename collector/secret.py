"""The study's secret, which opens the dashboard and signs its sessions."""

import hmac
import secrets
from pathlib import Path

from speechnorms.analysis.files import replacing


def study_secret(data_folder: Path) -> str:
    """Read the secret. On first use, make it and the private folder that holds the study's data."""
    path = data_folder / "secret"
    if not path.exists() or not path.read_text(encoding="utf-8").strip():
        data_folder.mkdir(mode=0o700, exist_ok=True)
        # A study's settings belong in git; its speakers' voices do not.
        (data_folder / ".gitignore").write_text("*\n", encoding="utf-8")
        with replacing(path) as scratch:
            scratch.touch(mode=0o600)
            scratch.write_text(secrets.token_urlsafe(32) + "\n", encoding="utf-8")
    return path.read_text(encoding="utf-8").strip()


def derived_key(secret: str, purpose: str) -> str:
    """A key that only the holder of the secret can make, and that opens one thing."""
    return hmac.new(secret.encode(), purpose.encode(), "sha256").hexdigest()[:32]
