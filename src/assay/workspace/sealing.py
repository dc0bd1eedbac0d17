"""Keeps sources' passwords encrypted, with a key that is not in the database."""

import base64
import contextlib
import hashlib
import os
import secrets
import tempfile
from pathlib import Path

from cryptography.fernet import Fernet, InvalidToken

from assay.errors import AssayError

KEY_FILE = "secret.key"
SHORTEST_KEY = 32


def seal(home: Path, text: str) -> str:
    if not os.environ.get("ASSAY_SECRET_KEY") and not (home / KEY_FILE).exists():
        _make_key(home)
    return _cipher(home).encrypt(text.encode()).decode()


def unseal(home: Path, sealed: str) -> str | None:
    """None if the key is lost, or is another."""
    try:
        return _cipher(home).decrypt(sealed).decode()
    except (InvalidToken, FileNotFoundError):
        return None


def _cipher(home: Path) -> Fernet:
    key = (os.environ.get("ASSAY_SECRET_KEY") or (home / KEY_FILE).read_text()).strip()
    if len(key) < SHORTEST_KEY:
        raise AssayError(
            f"The key in ASSAY_SECRET_KEY or {KEY_FILE} needs at least {SHORTEST_KEY} random characters. "
            "`openssl rand -hex 32` makes one."
        )
    return Fernet(base64.urlsafe_b64encode(hashlib.sha256(key.encode()).digest()))


def _make_key(home: Path) -> None:
    """Of two that make it at once, the first wins, and nobody reads half a key."""
    with tempfile.NamedTemporaryFile("w", dir=home) as aside, contextlib.suppress(FileExistsError):
        print(secrets.token_hex(32), file=aside, flush=True)
        os.fsync(aside.fileno())
        os.link(aside.name, home / KEY_FILE)
