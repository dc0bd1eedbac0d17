from concurrent.futures import ThreadPoolExecutor

import argon2
import pytest

from assay.workspace import authentication, schema
from assay.workspace.authentication import (
    MOST_FAILURES,
    MOST_SPREAD_FAILURES,
    WINDOW,
    authenticate_password,
    authenticate_token,
)
from assay.workspace.database import clock, open_database
from assay.workspace.model import Caller, SignInError, ThrottledError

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


def attempt(database, name="ada", password=PASSWORD, address="here"):
    try:
        return authenticate_password(database, name, password, address).role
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
    assert authenticate_password(database, "ada", PASSWORD, "here") == Caller("ada", "viewer", is_local=False)
    service.set_user("ada", password="another one")
    assert (attempt(database), attempt(database, password="another one")) == ("wrong", "viewer")
    service.remove_user("ada")
    assert attempt(database, password="another one") == "wrong"


@pytest.mark.parametrize("name", ["ada", "nobody", "", "a\0b", "\ud800"], ids=ascii)
def test_a_failure_costs_and_says_the_same_for_any_name(database, hashings, name):
    with pytest.raises(SignInError, match=r"^The user name or the password is wrong\.$"):
        authenticate_password(database, name, "mistyped", "here")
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
        connection.execute(schema.failed_sign_ins.update().values(time=clock(connection) - WINDOW))
    assert attempt(database) == "admin"


def test_failures_elsewhere_do_not_keep_a_user_out(service, database):
    secret = service.add_token("script", "ada").secret
    assert attempt(database) == "admin"
    assert {attempt(database, password="mistyped", address=f"{n}") for n in range(MOST_SPREAD_FAILURES)} == {"wrong"}
    assert (attempt(database, address="new"), attempt(database)) == ("throttled", "admin")
    assert authenticate_token(database, secret).name == "ada"
    service.set_user("ada", password=PASSWORD)
    assert attempt(database, address="new") == "admin"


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
