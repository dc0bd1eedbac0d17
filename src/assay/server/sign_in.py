"""Who is calling. A route that takes a `SignedIn` argument gets the workspace as that caller may use it."""

import base64
from typing import Annotated

from fastapi import Depends, HTTPException, Request
from fastapi.security.http import HTTPAuthorizationCredentials, HTTPBase, HTTPBearer

from assay.server.cookies import checked_user
from assay.workspace.access.authentication import authenticate_token
from assay.workspace.model import Caller, SignInError, ThrottledError
from assay.workspace.service import Service

# FastAPI's own HTTPBasic refuses names and passwords beyond ASCII.
_BASIC = HTTPBase(scheme="basic", scheme_name="password", auto_error=False)
_BEARER = HTTPBearer(scheme_name="token", auto_error=False)


def _workspace(
    request: Request,
    basic: Annotated[HTTPAuthorizationCredentials | None, Depends(_BASIC)],
    bearer: Annotated[HTTPAuthorizationCredentials | None, Depends(_BEARER)],
) -> Service:
    database = request.app.state.database
    try:
        if bearer:
            caller = authenticate_token(database, bearer.credentials)
        elif basic and basic.scheme.lower() == "basic":
            user = checked_user(request, *_name_and_password(basic.credentials))
            caller = Caller(user.name, user.role)
        else:
            raise SignInError("Sign in with a name and password (basic authentication), or a bearer token.")
    except ThrottledError as refusal:
        raise HTTPException(429, str(refusal), {"Retry-After": str(refusal.seconds)}) from None
    except SignInError as refusal:
        raise HTTPException(401, str(refusal), {"WWW-Authenticate": 'Basic realm="Assay", charset="UTF-8"'}) from None
    request.state.user = caller.name
    return Service(database, caller)


def _name_and_password(credentials: str) -> tuple[str, str]:
    try:
        name, password = base64.b64decode(credentials, validate=True).decode().split(":", 1)
    except ValueError:
        raise SignInError("Basic authentication takes NAME:PASSWORD, in UTF-8 and then Base64.") from None
    return name, password


SignedIn = Annotated[Service, Depends(_workspace)]
