"""Signing in and out, and the first admin."""

import re

from fastapi import APIRouter, Response

from assay.errors import AssayError
from assay.server.console.visit import SESSION, Anyone, Stranger, Visitor
from assay.server.cookies import checked_user
from assay.workspace.access import sessions

router = APIRouter()
WELCOME_PATH = "/welcome"


@router.get("/sign-in")
def sign_in_page(visit: Anyone, next: str = "") -> Response:
    return visit.page("sign_in.html", next=next, has_users=sessions.has_users(visit.database))


@router.post("/sign-in")
def sign_in(visit: Anyone, next: str = "") -> Response:
    with visit.attempt("sign-in"):
        is_here = re.fullmatch(r"/(?![/\\])[!-~]*", next)
        return enter(visit, visit.typed("name").strip(), visit.typed("password"), next if is_here else "/")
    return sign_in_page(visit, next)


@router.post("/sign-out")
def sign_out(visit: Visitor) -> Response:
    sessions.close_session(visit.database, visit.cookie(SESSION))
    response = visit.go("/sign-in")
    visit.set_cookie(response, SESSION, "", 0)
    return response


@router.get(WELCOME_PATH)
def welcome_page(visit: Anyone, key: str = "") -> Response:
    sessions.check_invitation(visit.database, key)
    return visit.page("welcome.html", key=key)


@router.post(WELCOME_PATH)
def welcome(visit: Anyone, key: str = "") -> Response:
    with visit.attempt("welcome"):
        name, password = visit.typed("name").strip(), new_password(visit)
        sessions.accept_invitation(visit.database, key, name, password)
        return enter(visit, name, password, "/")
    return welcome_page(visit, key)


def enter(visit: Stranger, name: str, password: str, address: str, news: str = "") -> Response:
    secret = sessions.open_session(visit.database, checked_user(visit.request, name, password))
    sessions.close_session(visit.database, visit.cookie(SESSION))
    response = visit.go(address, news)
    visit.set_cookie(response, SESSION, secret, int(sessions.SESSION.total_seconds()))
    visit.request.state.user = name
    return response


def new_password(visit: Stranger) -> str:
    if visit.typed("password") != visit.typed("again"):
        raise AssayError("The two passwords differ. Type them again.")
    return visit.typed("password")
