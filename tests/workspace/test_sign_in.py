from concurrent.futures import ThreadPoolExecutor

import argon2
import pytest

from assay.workspace.access import authentication
from assay.workspace.access.authentication import (
    MOST_FAILURES,
    MOST_SPREAD_FAILURES,
    WINDOW,
    authenticate_token,
    device_cookie,
    password_user,
)
from assay.workspace.model import Caller, SignInError, ThrottledError
from assay.workspace.store.database import clock
from assay.workspace.store.schema.access import failed_sign_ins
from assay.workspace.upgrades import open_database

PASSWORD = "corr\u00e9ct horse"


@pytest.fixture(autouse=True)
def hashings(service, monkeypatch):
    """Lists each use of argon2, which is set to its cheapest."""
    uses = []

    class Counting(argon2.PasswordHasher):
        def hash(self, password):
            uses.append("hash")
            return super().hash(password)

        def verify(self, hashed, password):
            uses.append("verify")
            return super().verify(hashed, password)

    monkeypatch.setattr(authentication, "_HASHER", Counting.from_parameters(argon2.profiles.CHEAPEST))
    service.add_user("ada", "admin", PASSWORD)
    uses.clear()
    return uses


def attempt(database, name="ada", password=PASSWORD, address="here", device=""):
    try:
        return password_user(database, name, password, address, device).role
    except ThrottledError:
        return "throttled"
    except SignInError:
        return "wrong"


def test_a_password_is_hashed_once_yet_changes_hold_at_once(service, database, hashings):
    assert [attempt(database) for _ in range(3)] == ["admin"] * 3
    assert hashings == ["verify"]
    assert attempt(database, password=PASSWORD + " ") == "wrong"
    assert attempt(database, password="corre\u0301ct horse") == "admin"
    service.set_user("ada", role="viewer")
    assert attempt(database) == "viewer"
    service.set_user("ada", password="another one")
    assert (attempt(database), attempt(database, password="another one")) == ("wrong", "viewer")
    service.remove_user("ada")
    assert attempt(database, password="another one") == "wrong"


@pytest.mark.parametrize("name", ["ada", "nobody", "", "a\0b", "\ud800"], ids=ascii)
def test_a_failure_costs_and_says_the_same_for_any_name(database, hashings, name):
    with pytest.raises(SignInError, match=r"^The user name or the password is wrong\.$"):
        password_user(database, name, "mistyped", "here")
    assert len(hashings) == 1


def test_failures_are_throttled_on_every_server_and_only_for_a_while(database):
    assert attempt(database) == "admin"
    with ThreadPoolExecutor(4) as threads:
        outcomes = list(threads.map(lambda _: attempt(database, password="mistyped"), range(MOST_FAILURES + 5)))
    assert sorted(outcomes) == ["throttled"] * 5 + ["wrong"] * MOST_FAILURES
    other = open_database()
    assert attempt(other) == "throttled"
    other.close()
    assert attempt(database, address="elsewhere") == "admin"
    with database.transaction() as connection:
        connection.execute(failed_sign_ins.update().values(time=clock(connection) - WINDOW))
    assert attempt(database) == "admin"


def test_failures_elsewhere_do_not_keep_a_user_out(service, database):
    secret = service.add_token("script", "ada").secret
    assert attempt(database) == "admin"
    assert {attempt(database, password="mistyped", address=f"{n}") for n in range(MOST_SPREAD_FAILURES)} == {"wrong"}
    assert (attempt(database, address="new"), attempt(database)) == ("throttled", "admin")
    assert authenticate_token(database, secret).name == "ada"
    service.set_user("ada", password=PASSWORD)
    assert attempt(database, address="new") == "admin"


def new_device(database, name="ada"):
    return device_cookie(password_user(database, name, PASSWORD, "here"), "")


def test_a_strangers_failures_do_not_keep_a_known_device_out(service, database):
    service.add_user("eve", "viewer", PASSWORD)
    laptop, eves = new_device(database), new_device(database, "eve")
    for number in range(MOST_FAILURES + MOST_SPREAD_FAILURES):
        attempt(database, password="guess", address="here" if number < MOST_FAILURES else f"{number}")
    assert [attempt(database, address=address, device=laptop) for address in ("here", "new")] == ["admin"] * 2
    for forged in ("", ".", eves, "0" + laptop, laptop[:-1], "\u00e9.\ud800"):
        assert attempt(database, device=forged) == "throttled"


def test_a_known_device_is_throttled_by_its_own_failures(service, database):
    laptop, phone = new_device(database), new_device(database)
    outcomes = [attempt(database, password="guess", address=f"{n}", device=laptop) for n in range(MOST_FAILURES + 1)]
    assert outcomes == ["wrong"] * MOST_FAILURES + ["throttled"]
    assert [attempt(database, device=device) for device in (laptop, phone, "")] == ["throttled", "admin", "admin"]
    service.set_user("ada", password=PASSWORD)
    assert device_cookie(password_user(database, "ada", PASSWORD, "here"), phone) != phone


def test_many_names_from_one_address_are_throttled(database):
    outcomes = [attempt(database, f"user {n}") for n in range(MOST_SPREAD_FAILURES + 1)]
    assert outcomes == ["wrong"] * MOST_SPREAD_FAILURES + ["throttled"]


def test_a_token_follows_its_user_until_it_is_revoked(service, database):
    first, second = (service.add_token(label, "ada") for label in "ab")
    service.set_user("ada", role="operator")
    assert authenticate_token(database, first.secret) == Caller("ada", "operator", has_token=True)
    assert [token.secret for token in service.list_tokens()] == [None, None]
    service.revoke_token(first.id)
    assert authenticate_token(database, second.secret).name == "ada"
    service.remove_user("ada")
    service.add_user("ada", "admin", PASSWORD)
    for secret in (first.secret, second.secret, ""):
        with pytest.raises(SignInError):
            authenticate_token(database, secret)
