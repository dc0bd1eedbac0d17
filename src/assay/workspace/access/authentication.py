"""Finds out who a caller is. The user is looked up every time, so a changed password or role takes effect at once."""

import hashlib
import hmac
import math
import secrets
import threading
import unicodedata
from datetime import timedelta
from typing import Any

import argon2
import sqlalchemy as sa

from assay.errors import AssayError
from assay.workspace.model import Caller, SignInError, ThrottledError
from assay.workspace.store.database import Database, clock
from assay.workspace.store.schema.access import failed_sign_ins, known_addresses, tokens, users

SHORTEST_PASSWORD = 8
WINDOW = timedelta(minutes=10)
MOST_FAILURES = 10
"""The failures allowed within the window for one name from one address, or from one device that has its cookie."""
MOST_SPREAD_FAILURES = 50
"""The failures allowed for one name from all addresses, or for all names from one address.

This limit does not apply to a user at an address from which they have signed in before.
"""
_NAME_DIGEST_LENGTH = 5
"""It is too short to give away a password that was typed as the name."""

_HASHER = argon2.PasswordHasher()
_PROOF_KEY = secrets.token_bytes(32)
_proofs: dict[str, bytes] = {}
"""A quick digest of the password that argon2 last accepted for each user. It never leaves this process."""
_turn = threading.Lock()
"""Allows one argon2 check at a time, since each takes 64 MB and must see the failures before it."""


def hash_password(password: str) -> str:
    if len(password) < SHORTEST_PASSWORD:
        raise AssayError(f"A password needs at least {SHORTEST_PASSWORD} characters.")
    return _HASHER.hash(_encoded(password))


def token_digest(secret: str) -> str:
    return hashlib.sha256(_encoded(secret)).hexdigest()


def authenticate_token(database: Database, secret: str) -> Caller:
    """Tokens cannot be guessed, so they are never throttled."""
    query = sa.select(users.c.name, users.c.role).join(tokens).where(tokens.c.digest == token_digest(secret))
    with database.read() as connection:
        if user := connection.execute(query).first():
            return Caller(user.name, user.role, has_token=True)
    raise SignInError("The token is wrong, or has been revoked.")


def password_user(database: Database, name: str, password: str, address: str, device: str = "") -> Any:
    """Checks a password, and returns the user's row. `device` is the caller's `device_cookie`, if they have one."""
    user, is_known_here = _admit(database, name, address, device)
    if not _is_proven(user, password):
        with _turn:
            user, is_known_here = _admit(database, name, address, device)
            if not _is_proven(user, password) and not _verify(user, password):
                _count_failure(database, name, _origin(user, address, device))
                raise SignInError("The user name or the password is wrong.")
    if not is_known_here:
        with database.transaction(exclusive=True) as connection:
            missing = sa.select(users.c.name, sa.literal(address)).where(users.c.name == name, ~_is_known(address))
            connection.execute(known_addresses.insert().from_select(["user", "address"], missing))
    return user


def device_cookie(user: Any, shown: str) -> str:
    """Returns a cookie that proves that a device has signed in with this user's present password.

    A valid `shown` cookie is kept. As in OWASP's device cookies, that device's failures are counted apart, so the
    failures of others cannot lock it out.
    """
    return shown if _is_own_device(user, shown) else _signed(user, secrets.token_hex(16))


def _is_own_device(user: Any, cookie: str) -> bool:
    return user is not None and hmac.compare_digest(_encoded(cookie), _encoded(_signed(user, cookie.partition(".")[0])))


def _signed(user: Any, device: str) -> str:
    """Signs a device's id with the password's salted hash, which never leaves the server."""
    return f"{device}.{hmac.digest(user.password_hash.encode(), _encoded(device), 'sha256').hex()}"


def _origin(user: Any, address: str, device: str) -> str:
    """Returns what a failure is counted against: the device if it has a valid cookie, and else its address."""
    return f"device {device.partition('.')[0]}" if _is_own_device(user, device) else address


def forget_failures(connection: sa.Connection, name: str) -> None:
    connection.execute(failed_sign_ins.delete().where(failed_sign_ins.c.name_digest == name_digest(name)))


def _admit(database: Database, name: str, address: str, device: str) -> tuple[Any, bool]:
    """Refuses the attempt if too many have failed. A refused attempt is not counted, so every lock-out ends.

    Returns the user's row, if there is one, and whether they have signed in from this address before.
    """
    digest = name_digest(name)
    failed = failed_sign_ins.c
    query = sa.select(users, _is_known(address).label("is_known")).where(users.c.name == name)
    with database.read() as connection:
        user = connection.execute(query).first() if name.isprintable() else None
        start = clock(connection) - WINDOW
        origin = _origin(user, address, device)
        related = sa.or_(failed.name_digest == digest, failed.address == origin)
        recent = connection.execute(
            failed_sign_ins.select().where(related, failed.time > start).order_by(failed.time)
        ).all()
    is_known_here = bool(user and user.is_known)
    from_here = [each for each in recent if each.address == origin]
    limits = [([each for each in from_here if each.name_digest == digest], MOST_FAILURES)]
    if origin == address and not is_known_here:
        for_name = [each for each in recent if each.name_digest == digest]
        limits += [(from_here, MOST_SPREAD_FAILURES), (for_name, MOST_SPREAD_FAILURES)]
    if waits := [failures[-most].time - start for failures, most in limits if len(failures) >= most]:
        seconds = math.ceil(max(waits).total_seconds())
        raise ThrottledError(f"Too many sign-ins have failed. Try again in {seconds} seconds, or use a token.", seconds)
    return user, is_known_here


def _is_known(address: str) -> sa.Exists:
    return sa.exists().where(known_addresses.c.user == users.c.name, known_addresses.c.address == address)


def _verify(user: Any, password: str) -> bool:
    if user is None:
        _HASHER.hash(_encoded(password))  # takes as long as a check, so the time does not tell who exists
        return False
    try:
        _HASHER.verify(user.password_hash, _encoded(password))
    except argon2.exceptions.VerifyMismatchError:
        return False
    _proofs[user.name] = _proof(user, password)
    return True


def _is_proven(user: Any, password: str) -> bool:
    return user is not None and hmac.compare_digest(_proofs.get(user.name, b""), _proof(user, password))


def _proof(user: Any, password: str) -> bytes:
    return hmac.digest(_PROOF_KEY, user.password_hash.encode() + _encoded(password), "sha256")


def _count_failure(database: Database, name: str, address: str) -> None:
    with database.transaction(exclusive=True) as connection:
        now = clock(connection)
        connection.execute(failed_sign_ins.delete().where(failed_sign_ins.c.time <= now - WINDOW))
        connection.execute(failed_sign_ins.insert().values(address=address, name_digest=name_digest(name), time=now))


def name_digest(name: str) -> str:
    return token_digest(name)[:_NAME_DIGEST_LENGTH]


def _encoded(text: str) -> bytes:
    """Normalises the text first, since keyboards differ in how they spell an accented letter."""
    return unicodedata.normalize("NFC", text).encode(errors="surrogatepass")
