"""Database URLs as people type them: passwords are often not percent-encoded."""

import re
from dataclasses import dataclass, field
from urllib.parse import unquote

from assay.errors import AssayError

CONNECT_SECONDS = 10

_SHOWN_OPTIONS = ("host", "port", "user", "dbname", "service", "unix_socket")
_PASSWORD_OPTIONS = ("password", "passwd", "pwd")
# In `host:5432/db?user=me@corp` and `...?password=a@b`, the @ does not end a user and password.
_QUERY_WITH_AT = re.compile(r"\?(?:\w+=[^&@]*&)*(?:user|\w*password|passwd|pwd)=", re.IGNORECASE)
_HOSTS = re.compile(r"((\[[^\]]*\]|[^:@/\[\]]*)(:\d{1,5})?,?)*+")


@dataclass(frozen=True)
class DatabaseUrl:
    scheme: str
    """In lower case, and without any `+driver`."""
    user: str
    hosts: str
    """`host`, `host:port`, or several with commas between them."""
    database: str
    shown: str
    """The URL without its password, or any option that could hold a secret."""
    password: str | None = field(repr=False)
    options: dict[str, str] = field(repr=False)

    def addresses(self) -> list[tuple[str, str]]:
        """Each host and its port. Either may be empty."""
        pairs = (re.split(r":(?=\d+$)", address) for address in self.hosts.split(","))
        return [(unquote(host.strip("[]")), "".join(port)) for host, *port in pairs]

    def scrubbed(self, message: str, subject: str = "") -> str:
        """A driver's message without this URL's secrets. To strike one that is also a name would give it away."""
        given = filter(None, (self.password, self.options.get("sslpassword")))
        for secret in sorted(given, key=len, reverse=True):
            if secret not in f"{unquote(self.shown)} {subject}":
                message = message.replace(secret, "***")
        return message


def may_hold_password(location: str) -> bool:
    """For what was given as a source, however malformed. If so, it must be neither stored nor repeated."""
    if re.search(r"(?i)(password|passwd|pwd)\s*=", location):
        return True
    before = location.rpartition("@")[0]
    return ":" in re.split(r"[/\\]", before)[-1] or ":" in before.partition("://")[2].partition("/")[0]


def parse_url(url: str) -> DatabaseUrl:
    scheme, _, rest = url.partition("://")
    query = _QUERY_WITH_AT.search(rest)
    is_query = query and _HOSTS.fullmatch(rest[: query.start()].rpartition("@")[2].partition("/")[0])
    at = rest.rfind("@", 0, query.start() if query and is_query else len(rest))
    user, has_password, password = rest[: max(at, 0)].partition(":")
    address, _, query_text = rest[at + 1 :].partition("?")
    hosts, slash, database = address.partition("/")
    if not _HOSTS.fullmatch(hosts) or re.search(r"[;&]\w+=", address):
        raise AssayError(f"That is no database URL. Write it as {scheme}://USER:PASSWORD@HOST:PORT/DATABASE.")

    # An & that starts no `name=` belongs to the value before it.
    pairs = [pair.partition("=")[::2] for pair in re.split(r"&(?=\w+=)", query_text) if pair]
    options = {name.lower(): unquote(value) for name, value in pairs}
    passwords = [options.pop(name) for name in _PASSWORD_OPTIONS if name in options]
    passwords += [unquote(password)] if has_password else []
    shown_query = "&".join(f"{name}={value}" for name, value in pairs if name in _SHOWN_OPTIONS)
    return DatabaseUrl(
        scheme=scheme.lower().partition("+")[0],
        user=options.pop("user", unquote(user)),
        hosts=hosts,
        database=unquote(database),
        shown=f"{scheme}://{user and user + '@'}{hosts}{slash}{database}{shown_query and '?' + shown_query}",
        password=passwords[0] if passwords else None,
        options=options,
    )
