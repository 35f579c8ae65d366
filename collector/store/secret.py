"""The study's secret, which opens the dashboard and signs its sessions."""

import hmac
import secrets
from pathlib import Path

from speechnorms.analysis.files.whole import replacing


def make_data_folder(data_folder: Path) -> None:
    data_folder.mkdir(mode=0o700, exist_ok=True)
    ignore = data_folder / ".gitignore"
    if not ignore.exists():  # a study's settings belong in git; its speakers' voices do not
        ignore.write_text("*\n", encoding="utf-8")


def study_secret(data_folder: Path) -> str:
    """Read the secret that a study keeps in its own folder. On first use, make it."""
    path = data_folder / "secret"
    if not path.exists() or not path.read_text(encoding="utf-8").strip():
        make_data_folder(data_folder)
        with replacing(path) as scratch:
            scratch.touch(mode=0o600)
            scratch.write_text(secrets.token_urlsafe(32) + "\n", encoding="utf-8")
    return path.read_text(encoding="utf-8").strip()


def derived_key(secret: str, purpose: str) -> str:
    """A key that only the holder of the secret can make, and that opens one thing."""
    return hmac.new(secret.encode(), purpose.encode(), "sha256").hexdigest()[:32]
