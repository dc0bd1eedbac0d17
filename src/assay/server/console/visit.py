"""One request for a page. A route that takes a `Visitor` gets it signed in, and with its form read and trusted."""

import contextlib
import hashlib
import hmac
import re
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Annotated, Any, TypeVar
from urllib.parse import quote, unquote

from fastapi import APIRouter, Depends, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import RedirectResponse
from starlette.datastructures import FormData

from assay.errors import AssayError
from assay.server import cookies
from assay.server.console.rendering import render, url
from assay.server.problems import message_of, status_of
from assay.workspace.access.sessions import session_caller
from assay.workspace.connect import every
from assay.workspace.model import ROLES, ConflictError, NotAllowedError, NotFoundError, Role, ThrottledError
from assay.workspace.protocol import MOST_REQUEST_BYTES, PREFIX
from assay.workspace.runs.model import ViewAnswer
from assay.workspace.service import Service
from assay.workspace.store.database import Database

Stored = TypeVar("Stored")
SESSION, _NEWS = "assay-session", "assay-news"
_MOST_FIELDS = 20_000
_WAIT_SECONDS, _LOOK_SECONDS = 1.5, 0.03


@dataclass(frozen=True)
class Section:
    """An entry of the console's menu, with the routers of its pages."""

    label: str
    path: str
    routers: Sequence[APIRouter]
    role: Role = "viewer"
    """The lowest role that sees it in the menu. The workspace decides what its pages may do."""


class SignInNeededError(Exception):
    pass


@dataclass
class Stranger:
    """A request from anyone, whether signed in or not."""

    request: Request
    form: FormData = field(default_factory=FormData)
    errors: dict[str, str] = field(default_factory=dict)
    """Each form's error. The macros of `forms.html` show it, and fill that form with what was typed."""
    status: int = 200

    @property
    def database(self) -> Database:
        database: Database = self.request.app.state.database
        return database

    def typed(self, name: str) -> str:
        return str(self.form.get(name, "")).replace("\r\n", "\n")

    @contextlib.contextmanager
    def attempt(self, form: str) -> Iterator[None]:
        """Catches a refusal. The route then goes on below the block, and its page shows the cause in this form."""
        try:
            yield
        except AssayError as error:
            if not self.errors:
                self.status = 429 if isinstance(error, ThrottledError) else status_of(error)
            self.errors.setdefault(form, message_of(error))

    def page(self, template: str, /, **context: object) -> Response:
        news = unquote(self.cookie(_NEWS))
        response = render(template, self.status, visit=self, news=news, **context)
        if news:
            self.set_cookie(response, _NEWS, "", 0)
        return response

    def go(self, address: str, news: str = "") -> Response:
        """Redirects to a page, which shows `news` once."""
        response = RedirectResponse(address, 303)
        if news:
            self.set_cookie(response, _NEWS, quote(news), 30)
        return response

    def cookie(self, name: str) -> str:
        return cookies.cookie(self.request, name)

    def set_cookie(self, response: Response, name: str, value: str, seconds: int) -> None:
        cookies.set_cookie(self.request, response, name, value, seconds)

    async def read_form(self) -> None:
        if self.request.method == "POST":
            self.form = await self.request.form(max_files=0, max_fields=_MOST_FIELDS, max_part_size=MOST_REQUEST_BYTES)


@dataclass(kw_only=True)
class Visit(Stranger):
    """A request from a user who is signed in."""

    workspace: Service
    is_stale: bool = False
    """The form was refused because what it edits had been changed meanwhile."""

    def may(self, role: Role) -> bool:
        return ROLES.index(self.workspace.caller.role) >= ROLES.index(role)

    def require(self, role: Role, purpose: str) -> None:
        """Checks the role for a page that only holds a form, and so calls no operation that would check it."""
        self.workspace.require(role, purpose)

    @property
    def proof(self) -> str:
        """The CSRF token that each form carries. Another site can neither read it nor work it out."""
        return hmac.new(self.cookie(SESSION).encode(), b"form", "sha256").hexdigest()

    def check_proof(self, given: str) -> None:
        if not hmac.compare_digest(given.encode(errors="replace"), self.proof.encode()):
            raise NotAllowedError("That form is from an earlier sign-in. Go back, reload the page and send it again.")

    def basis(self, stored: object) -> str:
        """Returns the digest of what was stored when an editor was opened. After a conflict, it is that of today's."""
        return self.typed("basis") if "basis" in self.form and not self.is_stale else _digest(stored)

    def refuse_stale(self, stored: object, subject: str) -> None:
        """Refuses to save over someone else's change. Saving again from the refusal's page goes through.

        Call it just before saving, with what is stored now, or None if that has been removed.
        """
        if self.basis(stored) != _digest(stored):
            self.is_stale = True
            event, way_on = ("removed", "add it anew") if stored is None else ("changed", "replace that change")
            raise ConflictError(
                f"{subject} was {event} after you opened this page, so nothing was saved. What you typed is still "
                f"here. Save again to {way_on}."
            )

    def awaited(self, ask: Callable[[], ViewAnswer]) -> ViewAnswer:
        """Waits briefly for a view. If it is not done by then, the page shows its progress and asks again."""
        deadline = time.monotonic() + _WAIT_SECONDS
        view = ask()
        if view.result is None:
            self.request.app.state.on_change()
        while view.result is None and time.monotonic() < deadline:
            time.sleep(_LOOK_SECONDS)
            view = ask()
        return view


def _digest(stored: object) -> str:
    return hashlib.sha256(ascii(stored).encode()).hexdigest()


async def _stranger(request: Request) -> Stranger:
    stranger = Stranger(request)
    await stranger.read_form()
    return stranger


def signed_in(request: Request) -> Visit:
    """Signs a request in without reading its body, for a route that reads the body and checks the proof itself."""
    stranger = Stranger(request)
    if not (caller := session_caller(stranger.database, stranger.cookie(SESSION))):
        raise SignInNeededError
    visit = Visit(request, workspace=Service(stranger.database, caller))
    request.state.user = caller.name
    request.state.visit = visit
    return visit


async def _visitor(request: Request) -> Visit:
    visit = await run_in_threadpool(signed_in, request)
    await visit.read_form()
    if request.method == "POST":
        visit.check_proof(visit.typed("proof"))
    return visit


Anyone = Annotated[Stranger, Depends(_stranger)]
Visitor = Annotated[Visit, Depends(_visitor)]


def to_sign_in(request: Request, _: Exception) -> Response:
    """Redirects to the sign-in page, which leads back to the page that was asked for or that held the form."""
    if request.method == "GET":
        origin = b"?".join([request.scope["raw_path"], request.scope["query_string"]]).decode("latin-1")
        news = ""
    else:
        origin = request.headers.get("referer", "")
        news = "Your session has ended, so nothing was changed. Sign in, and send it again."
    back = re.sub(r"^https?://[^/]*|\?$", "", origin)
    return Stranger(request).go(url("/sign-in", next=None if back == "/" else back), news)


def refusal_page(request: Request, status: int, message: str) -> Response | None:
    """Returns the refusal as a page if a browser asked for a page of the console, and else None."""
    is_for_programs = status == 401 or request.scope["path"].startswith(f"{PREFIX}/")
    if is_for_programs or "text/html" not in request.headers.get("accept", ""):
        return None
    visit = getattr(request.state, "visit", None) or Stranger(request)
    return render("refusal.html", status, visit=visit, news="", cause=message, status_code=status)


def everything(list_page: Callable[..., list[Any]], key: str = "name") -> list[Any]:
    """Fetches all the pages of a list that is in the order of `key`."""
    return list(every(list_page, key))


def unless_removed(get: Callable[[str], Stored], name: str | None) -> Stored | None:
    """Returns what an editor was opened on, or None if that is new or has been removed since."""
    try:
        return get(name) if name else None
    except NotFoundError:
        return None


def one_page(list_page: Callable[..., list[Any]], key: str, size: int = 50) -> tuple[list[Any], Any]:
    """Returns one page's items, and the last item's `key` if more follow."""
    items = list_page(limit=size + 1)
    return items[:size], getattr(items[size - 1], key) if items[size:] else None
