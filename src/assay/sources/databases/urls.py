"""Parses database URLs as people type them, which is often with a password that is not percent-encoded."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar
from urllib.parse import parse_qsl, quote, quote_plus, unquote

from assay.errors import AssayError
from assay.sources.databases.kinds import scheme_of, split_file_url

CONNECT_SECONDS = 10

SHOWN_OPTIONS = (
    *("host", "port", "user", "dbname", "service", "unix_socket"),
    *("server", "dsn", "database", "service_name", "catalog", "schema", "http_path"),
)
"""These say which database a URL leads to."""
_PASSWORD_OPTIONS = ("password", "passwd", "pwd")
LOGIN_OPTIONS = ("user", *_PASSWORD_OPTIONS)
SECRET_OPTION = (
    r"(?:\w{0,30}(?:password|passwd|pwd|passphrase|passcode|token|secret|(?:private|api|access|secret)_?key|credential)"
    r"s?(?:_base64|_info)?|odbc_connect|http_headers)"
)
"""Matches the name of an option whose value is a secret, or holds one."""
_ODBC_SETTING = re.compile(r"([^=;]+)=\s*(?:\{((?:[^}]|\}\})*+)\}|([^;]*))")
# In `host:5432/db?user=me@corp` and `...?password=a@b`, the @ does not end a user and password.
_QUERY_WITH_AT = re.compile(rf"\?(?:\w+=[^&@]*&)*(?:user|uid|{SECRET_OPTION})=", re.IGNORECASE)
_HOSTS = re.compile(r"((\[[^\]]*\]|[^:@/\[\]]*)(:\d{1,5})?,?)*+")


@dataclass(frozen=True)
class DatabaseUrl:
    """The parts of a server's URL. As text it is `shown`, so that a message cannot give its password away."""

    scheme: str
    """In lower case, and with the driver's name: `mssql+pyodbc`."""
    user: str
    hosts: str
    """`host`, `host:port`, or several with commas between them."""
    database: str
    shown: str
    """The URL without its password, or any option that could hold a secret."""
    password: str | None = field(repr=False)
    options: dict[str, str] = field(repr=False)
    """Their names are in lower case."""
    query: str = field(repr=False)
    """All that follows the `?`, as it was written."""

    def __str__(self) -> str:
        return self.shown

    def addresses(self) -> list[tuple[str, str]]:
        """Returns each host with its port. Either may be empty."""
        pairs = (re.split(r":(?=\d+$)", address) for address in self.hosts.split(","))
        return [(unquote(host.strip("[]")), "".join(port)) for host, *port in pairs]

    def scrubbed(self, message: str, table_name: str = "") -> str:
        """Returns a driver's message without this URL's secrets.

        A secret that is also part of the shown URL or of the table's name stays, since to strike it out there would
        give it away.
        """
        spellings = {spell(secret) for secret in self._secrets() for spell in (str, quote, quote_plus)}
        for secret in sorted(spellings, key=len, reverse=True):
            if secret not in f"{unquote(self.shown)} {table_name}":
                message = message.replace(secret, "***")
        return message

    def _secrets(self) -> list[str]:
        settings = [*self.options.items(), *settings_in(self.query)]
        secrets = [value for name, value in settings if re.fullmatch(SECRET_OPTION, name)]
        # Trino takes headers and credentials as JSON, and a message may quote one of them.
        texts = [text for secret in secrets if secret[:1] in "[{" for text in re.findall(r'"([^"]+)"\s*[,\]}]', secret)]
        return [secret for secret in (self.password, *secrets, *texts) if secret]


Place = TypeVar("Place", bound=DatabaseUrl | Path)
"""Where a database is: on a server, or in a file."""


def settings_in(query: str) -> list[tuple[str, str]]:
    """Returns a URL's options as SQLAlchemy reads them, and those inside `odbc_connect`, with names in lower case."""
    options = [(name.lower(), value) for name, value in parse_qsl(query)]
    return options + [setting for name, value in options if name == "odbc_connect" for setting in _odbc_settings(value)]


def _odbc_settings(text: str) -> list[tuple[str, str]]:
    settings = _ODBC_SETTING.findall(text)
    return [(name.strip().lower(), braced.replace("}}", "}") or bare.strip()) for name, braced, bare in settings]


def may_hold_password(location: str) -> bool:
    """Whether a source, however malformed, may hold a password. If so, it must be neither stored nor repeated."""
    if re.search(r"(?i)(password|passwd|pwd)\s*=", location):
        return True
    if re.search(rf"(?i)[?&]{SECRET_OPTION}=", location.partition("://")[2]):
        return True
    before = location.rpartition("@")[0]
    return ":" in re.split(r"[/\\]", before)[-1] or ":" in before.partition("://")[2].partition("/")[0]


def without_password(url: str) -> str:
    """Returns any URL in a form that may be shown. Of one that cannot be parsed, only the scheme is left."""
    if parts := split_file_url(url):
        return "".join(parts)
    try:
        return parse_url(url).shown
    except AssayError:
        return f"{scheme_of(url)}://..."


def parse_url(url: str) -> DatabaseUrl:
    scheme, _, rest = url.partition("://")
    login, location = _split_off_login(rest)
    user, has_password, password = login.partition(":")
    address, _, query = location.partition("?")
    hosts, _, database = address.partition("/")
    if not _HOSTS.fullmatch(hosts) or re.search(r"[;&]\w+=", address) or re.search(r"[?;]\w+=", user):
        raise AssayError(f"That is no database URL. Write it as {scheme}://USER:PASSWORD@HOST:PORT/DATABASE.")

    # An & that starts no `name=` belongs to the value before it.
    pairs = [pair.partition("=") for pair in re.split(r"&(?=\w+=)", query) if pair]
    options = {name.lower(): unquote(value) for name, _, value in pairs}
    passwords = [options.pop(name) for name in _PASSWORD_OPTIONS if name in options]
    if has_password:
        passwords.append(unquote(password))
    shown = f"{scheme}://{user}@{address}" if user else f"{scheme}://{address}"
    settings = [(name, re.split("[&;]", value)[0]) for name, _, value in pairs]
    settings += _odbc_settings(dict(settings_in(query)).get("odbc_connect", ""))
    if shown_query := "&".join(f"{name}={value}" for name, value in settings if _is_shown(name, value)):
        shown += f"?{shown_query}"
    return DatabaseUrl(
        scheme=scheme.lower(),
        user=options.pop("user", unquote(user)),
        hosts=hosts,
        database=unquote(database),
        shown=shown,
        password=passwords[0] if passwords else None,
        options=options,
        query=query,
    )


def _is_shown(name: str, value: str) -> bool:
    """A `dsn` may be a whole URL or connection string, or Oracle's `user/password@host`."""
    return name in SHOWN_OPTIONS and not (name == "dsn" and re.search("[@=]", unquote(value)))


def _split_off_login(rest: str) -> tuple[str, str]:
    """Splits what follows `://` at the @ that ends `user:password`. That is the last one before the options."""
    end = len(rest)
    if query := _QUERY_WITH_AT.search(rest):
        hosts = rest[: query.start()].rpartition("@")[2].partition("/")[0]
        if _HOSTS.fullmatch(hosts):  # otherwise the ? is itself part of a password
            end = query.start()
    login, _, location = rest[:end].rpartition("@")
    return login, location + rest[end:]
