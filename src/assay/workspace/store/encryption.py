"""Keeps sources' passwords and steps' keys encrypted, with a key that is not in the database."""

import base64
import contextlib
import hashlib
import os
import secrets
import tempfile
from collections.abc import Iterator
from pathlib import Path

from cryptography.exceptions import InvalidTag
from cryptography.fernet import Fernet, InvalidToken
from cryptography.hazmat.primitives.ciphers.aead import AESSIV
from cryptography.hazmat.primitives.padding import PKCS7

from assay.errors import AssayError

KEY_FILE = "secret.key"
SHORTEST_KEY = 32
_PADDING = PKCS7(256)
"""Pads to a multiple of 32 bytes, which hides a key's exact length."""


def seal(home: Path, text: str) -> str:
    return _cipher(_key_for_sealing(home)).encrypt(text.encode()).decode()


def unseal(home: Path, sealed: str) -> str | None:
    """Decrypts a sealed text. Returns None if the workspace's key is lost or is not the one that sealed it."""
    try:
        return _cipher(next(_keys(home))).decrypt(sealed).decode()
    except (InvalidToken, StopIteration):
        return None


def seal_key(home: Path, text: str) -> str:
    """Seals a step's key. The same one always gives the same text, so a job that is stored again has not changed."""
    padder = _PADDING.padder()
    sealed = _steady_cipher(_key_for_sealing(home)).encrypt(padder.update(text.encode()) + padder.finalize(), None)
    return f"sealed({base64.urlsafe_b64encode(sealed).decode().rstrip('=')})"


def unseal_key(home: Path, sealed: str) -> str | None:
    """Decrypts a step's key. Returns None if this workspace did not seal it, or has lost the secret that it used."""
    if not sealed.startswith("sealed("):
        return None
    for key in _keys(home):
        with contextlib.suppress(InvalidTag, ValueError):
            unpadder = _PADDING.unpadder()
            padded = _steady_cipher(key).decrypt(base64.urlsafe_b64decode(sealed[len("sealed(") : -1] + "=="), None)
            return (unpadder.update(padded) + unpadder.finalize()).decode()
    return None


def _cipher(key: str) -> Fernet:
    return Fernet(base64.urlsafe_b64encode(hashlib.sha256(key.encode()).digest()))


def _steady_cipher(key: str) -> AESSIV:
    return AESSIV(hashlib.sha512(f"keys of steps:{key}".encode()).digest())


def _key_for_sealing(home: Path) -> str:
    if not os.environ.get("ASSAY_SECRET_KEY") and not (home / KEY_FILE).exists():
        _make_key(home)
    return next(_keys(home))


def _keys(home: Path) -> Iterator[str]:
    """Yields the variable's key and then the file's. An upgrade without the variable has used the file's."""
    if given := os.environ.get("ASSAY_SECRET_KEY"):
        yield _checked(given)
    if (home / KEY_FILE).exists():
        yield _checked((home / KEY_FILE).read_text())


def _checked(key: str) -> str:
    if len(key.strip()) < SHORTEST_KEY:
        raise AssayError(
            f"The key in ASSAY_SECRET_KEY or {KEY_FILE} needs at least {SHORTEST_KEY} random characters. "
            "`openssl rand -hex 32` makes one."
        )
    return key.strip()


def _make_key(home: Path) -> None:
    """Writes the key aside and links it into place, so that two processes agree on one key and neither reads half."""
    with tempfile.NamedTemporaryFile("w", dir=home) as aside, contextlib.suppress(FileExistsError):
        print(secrets.token_hex(32), file=aside, flush=True)
        os.fsync(aside.fileno())
        os.link(aside.name, home / KEY_FILE)
