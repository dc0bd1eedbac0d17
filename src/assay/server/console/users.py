"""Users and their tokens, for admins; and everyone's own account."""

from typing import Any

from fastapi import APIRouter, Response

from assay.errors import AssayError
from assay.server.console.entrance import enter, new_password
from assay.server.console.rendering import url
from assay.server.console.visit import Section, Visit, Visitor, everything
from assay.server.cookies import checked_user
from assay.workspace.model import ConflictError, NotFoundError, Token

router = APIRouter()
SECTION = Section("Users", "/users", [router], "admin")


@router.get("/users")
def users_page(visit: Visitor) -> Response:
    workspace = visit.workspace
    return visit.page(
        "users.html", users=everything(workspace.list_users), tokens=everything(workspace.list_tokens, "id")
    )


@router.post("/users")
def add_user(visit: Visitor) -> Response:
    with visit.attempt("user"):
        role: Any = visit.typed("role")
        user = visit.workspace.add_user(visit.typed("name").strip(), role, visit.typed("password"))
        return visit.go("/users", f"Added {user.name}.")
    return users_page(visit)


@router.get("/users/{name}")
def user_page(visit: Visitor, name: str) -> Response:
    return _account(visit, name)


@router.post("/users/{name}/role")
def set_role(visit: Visitor, name: str) -> Response:
    with visit.attempt("role"):
        role: Any = visit.typed("role")
        visit.workspace.set_user(name, role=role)
        return visit.go(url("/users/{}", name), f"{name} now has the role {role}.")
    return _account(visit, name)


@router.post("/users/{name}/password")
def set_password(visit: Visitor, name: str) -> Response:
    """Asks for the current password too, so that a browser that was left signed in cannot take the account."""
    with visit.attempt("password"):
        password = new_password(visit)
        is_own = name == visit.workspace.caller.name
        if is_own:
            checked_user(visit.request, name, visit.typed("current"))
        visit.workspace.set_user(name, password=password)
        if is_own:
            return enter(visit, name, password, url("/users/{}", name), "Changed. All other browsers are signed out.")
        return visit.go(url("/users/{}", name), f"Changed. {name} is signed out everywhere.")
    return _account(visit, name)


@router.post("/users/{name}/remove")
def remove_user(visit: Visitor, name: str) -> Response:
    with visit.attempt("remove"):
        visit.workspace.remove_user(name)
        return visit.go("/users", f"Removed {name}.")
    return _account(visit, name)


@router.post("/users/{name}/tokens")
def add_token(visit: Visitor, name: str) -> Response:
    with visit.attempt("token"):
        if not (label := visit.typed("label").strip()):
            raise AssayError("Give the token a label, which says what uses it.")
        if (name, label) in ((each.user, each.label) for each in everything(visit.workspace.list_tokens, "id")):
            raise ConflictError("There is a token with that label already. Revoke it, or choose another label.")
        return _account(visit, name, visit.workspace.add_token(label, name))
    return _account(visit, name)


@router.post("/users/{name}/tokens/{id}/revoke")
def revoke_token(visit: Visitor, name: str, id: int) -> Response:
    visit.workspace.revoke_token(id)
    return visit.go(url("/users/{}", name), "Revoked the token.")


def _account(visit: Visit, name: str, made: Token | None = None) -> Response:
    workspace = visit.workspace
    known = [workspace.caller] if name == workspace.caller.name else everything(workspace.list_users)
    if not (user := next((each for each in known if each.name == name), None)):
        raise NotFoundError("There is no such user.")
    tokens = [each for each in everything(workspace.list_tokens, "id") if each.user == name]
    return visit.page("user.html", user=user, tokens=tokens, made=made)
