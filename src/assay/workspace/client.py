"""A workspace on a server, with the same methods as a local one."""

import contextlib
import functools
import hashlib
import inspect
import os
import ssl
from collections.abc import Callable
from http.cookiejar import LWPCookieJar
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import quote

import httpx

from assay.errors import AssayError
from assay.workspace.declarations import Operation
from assay.workspace.interface import OPERATIONS, Workspace
from assay.workspace.model import SignInError, ThrottledError, UnavailableError
from assay.workspace.protocol import PREFIX, STATUSES, is_loopback
from assay.workspace.store.home import find_home

Result = TypeVar("Result")
_ERRORS = {status: kind for kind, status in STATUSES.items()} | {401: SignInError, 429: ThrottledError}
_DEVICES = "devices"
_TIMEOUT = httpx.Timeout(300, connect=10)
# Well under the 5 s after which the server closes an idle connection, so that no request crosses its closing.
_LIMITS = httpx.Limits(keepalive_expiry=2)


class Client:
    """Has a method for each of `OPERATIONS`, which sends the request that the operation declares."""

    def __init__(self, url: str, user: str = "", password: str = "", token: str = "") -> None:
        address = _address(url)
        if not (token.isascii() and token.isprintable()):
            raise AssayError("This is not a token. Make one with `assay token add`.")
        self._url = str(address).rstrip("/")
        self._device = None if token else _device_jar(self._url, user)
        self._http = httpx.Client(
            cookies=self._device,
            auth=None if token else (os.fsencode(user), os.fsencode(password)),
            headers={"Authorization": f"Bearer {token}"} if token else None,
            verify=_trusted_certificates() if address.scheme == "https" else False,
            trust_env=not is_loopback(address.host),  # a proxy would take the request off this machine
            follow_redirects=False,
            timeout=_TIMEOUT,
            limits=_LIMITS,
        )

    @classmethod
    def from_environment(cls) -> Workspace:
        user, password = os.environ.get("ASSAY_USER", ""), os.environ.get("ASSAY_PASSWORD", "")
        token = os.environ.get("ASSAY_TOKEN", "").strip()
        if not (token or (user and password)):
            raise AssayError("ASSAY_URL is set, so also set ASSAY_USER and ASSAY_PASSWORD, or ASSAY_TOKEN.")
        return cls(os.environ["ASSAY_URL"], user, password, token)

    def __getattr__(self, name: str) -> Callable[..., Any]:
        if name not in OPERATIONS:
            raise AttributeError(name)
        return functools.partial(self._call, OPERATIONS[name])

    def get(self, route: str, kind: type[Result], /, **query: str) -> Result:
        """Fetches a route of the API that is not one of the operations, and parses its reply as `kind`."""
        result: Result = self._result(self.send("GET", PREFIX + route, params=query), kind)
        return result

    def send(self, verb: str, path: str, **content: Any) -> httpx.Response:
        """Sends a request for any path, and returns the reply even if it is a refusal. `content` goes to httpx."""
        try:
            reply = self._http.request(verb, self._url + path, **content)
        except httpx.InvalidURL:
            raise AssayError("A name is too long to be sent to the server.") from None
        except httpx.RequestError as error:
            raise self._no_reply(error) from None
        if self._device is not None and "Set-Cookie" in reply.headers:
            _save(self._device)
        if 300 <= reply.status_code < 400:
            raise AssayError(f"{self._url} redirects elsewhere, and credentials do not follow. Give the final address.")
        return reply

    def _call(self, operation: Operation, /, *positional: Any, **keywords: Any) -> Any:
        import pydantic_core

        signature = inspect.signature(operation.declaration)
        arguments = signature.bind(self, *positional, **keywords).arguments
        del arguments["self"]
        path = operation.path
        rest = {}
        for name, value in arguments.items():
            if f"{{{name}}}" in path:
                # Dots are encoded too, or the name `..` would be taken for a step up the path.
                path = path.replace(f"{{{name}}}", quote(os.fsencode(str(value)), safe="").replace(".", "%2E"))
            elif value is not None:
                rest[name] = value
        try:
            body = pydantic_core.to_json(rest)
        except pydantic_core.PydanticSerializationError:
            raise AssayError("An argument is not text in UTF-8.") from None
        if operation.verb in ("GET", "DELETE"):
            reply = self.send(operation.verb, PREFIX + path, params=rest)
        else:
            reply = self.send(operation.verb, PREFIX + path, content=body, headers={"Content-Type": "application/json"})
        return self._result(reply, signature.return_annotation)

    def _result(self, reply: httpx.Response, kind: Any) -> Any:
        try:
            if not reply.is_success:
                raise _ERRORS.get(reply.status_code, AssayError)(reply.json()["message"])
            if kind is str:
                return reply.text
            return _adapter(kind).validate_json(reply.content or b"null")
        except (ValueError, LookupError, TypeError):
            error_type = UnavailableError if reply.is_server_error else AssayError
            raise error_type(
                f"{self._url} answered {reply.status_code} {reply.reason_phrase}, but not as this release of Assay"
                " does. Check the address, and that the server is running."
            ) from None

    def _no_reply(self, error: httpx.RequestError) -> AssayError:
        cause: BaseException = error
        while (deeper := cause.__cause__ or cause.__context__) and not isinstance(cause, OSError):
            cause = deeper
        if isinstance(cause, ssl.SSLCertVerificationError):
            return AssayError(
                f"The certificate of {self._url} is not trusted: {cause.verify_message.rstrip('.')}."
                " Use the host name that it is for, and set SSL_CERT_FILE to it or to its issuer's."
            )
        if isinstance(error, httpx.ReadTimeout):
            return UnavailableError(f"{self._url} gave no answer within {_TIMEOUT.read} seconds.")
        if isinstance(error, httpx.ConnectError | httpx.ConnectTimeout) and not isinstance(cause, ssl.SSLError):
            reason = getattr(cause, "strerror", None) or "timed out"
            return UnavailableError(f"Cannot reach {self._url}: {reason}. Check that `assay serve` runs there.")
        return UnavailableError(
            f"The connection to {self._url} broke off. Check that the server is running, and whether its address"
            " starts with http:// or https://."
        )


def _device_jar(url: str, user: str) -> LWPCookieJar:
    """Keeps the server's device cookie between commands, so that strangers cannot lock the user out."""
    jar = LWPCookieJar(find_home() / _DEVICES / hashlib.sha256(os.fsencode(f"{url} {user}")).hexdigest())
    with contextlib.suppress(OSError):  # the server then counts this caller's failures by its address
        jar.load()
    return jar


def _save(jar: LWPCookieJar) -> None:
    with contextlib.suppress(OSError):  # the home may be read-only
        folder = Path(str(jar.filename)).parent
        folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        folder.mkdir(mode=0o700, exist_ok=True)
        jar.save()


@functools.cache
def _adapter(kind: Any) -> Any:
    import pydantic

    return pydantic.TypeAdapter(kind)


def _address(url: str) -> httpx.URL:
    """Validates the server's address. No message repeats the URL, which may hold a password."""
    try:
        address = httpx.URL(url.strip())
    except (httpx.InvalidURL, UnicodeError):
        address = httpx.URL()
    if "@" in url:
        raise AssayError("Leave the name and password out of the server's address, and give them separately.")
    if address.scheme not in ("http", "https") or not address.host or address.query or address.fragment:
        raise AssayError("The server's address must look like https://HOST:PORT.")
    if address.scheme == "http" and not is_loopback(address.host):
        raise AssayError(f"Credentials would travel to {address.host} in the clear. Use an https:// address.")
    return address


def _trusted_certificates() -> ssl.SSLContext:
    file = os.environ.get("SSL_CERT_FILE") or None
    try:
        return ssl.create_default_context(cafile=file)
    except OSError:
        raise AssayError(f"SSL_CERT_FILE names {file}, which is not a readable file of PEM certificates.") from None
