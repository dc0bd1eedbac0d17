"""Where a registered source is, and which tables it holds."""

import os
import re
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote

from assay.errors import AssayError

if TYPE_CHECKING:
    from assay.documents import Document
    from assay.jobs.step import Step
    from assay.sources.databases.urls import DatabaseUrl

_LOCATION_KEYS = ("source", "to", "file", "baseline", "rules")
"""The keys of jobs and rules whose value names a source or a file."""
_BEFORE_A_SECRET = r"(?:\+\w+)?://(?:[^\s:/]{0,200}:\S{1,500}@|\S{0,500}[?&]SECRET_OPTION=)"
"""What follows the scheme of a URL with a password or token. The bounds keep a search of a long text quick."""
_PLAIN_OPTIONS = (
    *("user", "uid", "password", "pwd", "token", "access_token", "credentials_base64", "authenticator", "role"),
    *("server", "port", "database", "service_name", "catalog", "schema", "http_path", "warehouse", "location"),
    *("odbc_connect", "driver", "encrypt", "trustservercertificate", "authentication", "applicationintent"),
    *("secure", "security", "sslmode", "http_scheme", "charset", "session_properties", "client_tags"),
)
"""These options of the general connector's drivers neither load code nor open a file, if `driver` is no path."""


def stored_form(home: Path, location: str, *, is_local: bool) -> dict[str, str | None]:
    """Returns the columns of `sources` that keep a location. Paths are made whole, since a server starts elsewhere."""
    from assay.sources.databases.kinds import kind_of_url, scheme_of, split_file_url, unknown_scheme
    from assay.sources.databases.urls import parse_url
    from assay.workspace.store.encryption import seal

    location = location.strip()
    if not re.match(r"\w+(\+\w+)?://", location):
        return {"kind": "folder", "location": str(_folder(location, home, is_local)), "sealed_url": None}
    scheme, kind = scheme_of(location), kind_of_url(location)
    if kind is None:
        raise unknown_scheme(location)
    if not kind.is_file:
        url = parse_url(location)
        if kind.is_general and not is_local:
            _require_plain_address(url)
        shown = url.shown
        sealed = None if shown == location else seal(home, location)
        return {"kind": "database", "location": shown, "sealed_url": sealed}
    _, written = split_file_url(location) or ("", "")
    if not written:
        raise AssayError(f"Write {scheme}:///relative/path, or {scheme}:////absolute/path.")
    path = str(_outside(home, unquote(written), is_local))
    escaped = path.replace("%", "%25").replace("?", "%3F")
    return {"kind": "database", "location": f"{scheme}:///{escaped}", "sealed_url": None}


def _require_plain_address(url: "DatabaseUrl") -> None:
    """A workspace's admin need not be the machine's, and a driver may run code or open files for an option."""
    from assay.sources.databases.urls import settings_in

    settings = settings_in(url.query)
    has_other_option = any(name not in _PLAIN_OPTIONS for name, _ in settings)
    # A semicolon would start a further setting in the connection string that the dialect makes.
    written = [url.user, url.hosts, url.database, *(value for name, value in settings if name != "odbc_connect")]
    has_path = any(name == "driver" and re.search(r"[/\\]", value) for name, value in settings)
    has_host = url.addresses()[0][0] or "server" in dict(settings)
    if has_other_option or has_path or not has_host or any(";" in unquote(text) for text in written):
        raise AssayError(
            "Through a server, such a URL needs a host, may hold no semicolon in a value, "
            "and takes only options that open no file and load no code: "
            f"{', '.join(_PLAIN_OPTIONS)}. Register any other with `assay source add` on the server's own machine."
        )


def full_location(home: Path, source: Any) -> str:
    """Returns the SOURCE that a row of `sources` stands for. It may hold a password."""
    if source.sealed_url is None:
        return str(source.location)
    from assay.workspace.store.encryption import KEY_FILE, unseal

    if (url := unseal(home, source.sealed_url)) is None:
        raise AssayError(
            f"The password of the source {source.name!r} was stored with another key. Restore {KEY_FILE} or "
            "ASSAY_SECRET_KEY, or give the source its location again with `assay source set`."
        )
    return url


def tables_of(home: Path, source: Any) -> list[str]:
    """Lists the names of the tables in a row of `sources`, without reading any of their rows."""
    from assay.api.context import read_context
    from assay.sources.locate import find_tables, holds_tables

    with read_context({}) as context:
        if source.kind == "database":
            return [found.name for found in find_tables(full_location(home, source), context)]
        root = Path(source.location)
        paths = [root] if holds_tables(root) else _table_paths(root, root, home)
        return [path.relative_to(root).as_posix() for path in paths]


def unreadable_tables(home: Path, source: Any, patterns: list[str]) -> list[str]:
    """Lists the matching tables that `tables_of` leaves out since they cannot be read, such as a broken view."""
    from assay.api.context import read_context
    from assay.sources.databases.locations import connector_at
    from assay.sources.names import fits_pattern

    if source.kind != "database":
        return []
    connector = connector_at(full_location(home, source))
    with read_context({}) as context, connector.reading(context.engine, "The list of tables") as reader:
        names = [table.name for table in reader.tables().values() if table.obstacle and not table.is_partition]
    return [name for name in names if any(fits_pattern(name, pattern) for pattern in patterns)]


def named_location(text: str, location_of: Callable[[str], str | None]) -> str | None:
    """Returns what a registered source's `NAME` stands for, or for a folder also `NAME/orders.csv`."""
    name, _, rest = text.partition("/")
    if (location := location_of(name)) is None or not rest:
        return location
    return None if "://" in location else str(Path(location, rest.lstrip("/")))


def lies_in(folder: str, location: str, home: Path) -> bool:
    """Says whether a path, with its links followed, is in a source's folder and not among the workspace's own files."""
    real = Path(os.path.realpath(location))
    return real.is_relative_to(os.path.realpath(folder)) and not real.is_relative_to(home)


def locations_of(step: "Step") -> dict[str, str]:
    """Returns the step's options that name a source or a file. A choice of words, as in `to: alpha2`, names none."""
    keys = (key for key, field in type(step).model_fields.items() if field.annotation in (str, str | None))
    return {key: text for key in keys if key in _LOCATION_KEYS and (text := getattr(step, key)) is not None}


def refuse_passwords(document: "Document", options: Mapping[str, str] | None = None) -> None:
    """Every user can read a stored file. Its locations are judged as a run gets them; a URL counts anywhere."""
    from assay.sources.databases.kinds import server_schemes
    from assay.sources.databases.urls import SECRET_OPTION

    defaults = document.root.get("options") if isinstance(document.root, dict) else None
    values = {**(defaults if isinstance(defaults, dict) else {}), **(options or {})}
    lines = [line for line, location in _locations(document.root) if _holds_password(location, values)]
    text = document.content.decode(errors="replace")
    secret = _BEFORE_A_SECRET.replace("SECRET_OPTION", SECRET_OPTION)
    if written := re.search(rf"(?i)\b(?:{'|'.join(server_schemes())}){secret}", text):
        lines.append(text.count("\n", 0, written.start()) + 1)
    if lines:
        raise document.error(
            lines[0],
            "A stored file or a run's options may not hold a database's password, nor a URL with a token. "
            "Register the URL with `assay source add NAME URL`, and write that name here.",
        )


def _holds_password(location: str, options: Mapping[str, Any]) -> bool:
    from assay.sources.databases.urls import may_hold_password
    from assay.values.credentials import holds_secret

    filled = re.sub(r"\$\{([^{}]*)\}", lambda name: str(options.get(name[1]) or ""), location)
    is_url_with_more = bool(re.search(r"://.*[?@]", filled))  # a folder may be named token=abc
    return may_hold_password(filled) or (is_url_with_more and holds_secret(filled))


def _locations(node: Any) -> Iterator[tuple[int, str]]:
    """Yields the line and the text of each location in a document."""
    if isinstance(node, list):
        for entry in node:
            yield from _locations(entry)
    if not isinstance(node, dict):
        return
    for key, value in node.items():
        if key in _LOCATION_KEYS and isinstance(value, str):
            yield getattr(node, "lines", {}).get(key, getattr(node, "line", 1)), value
        else:
            yield from _locations(value)


def _table_paths(folder: Path, root: Path, home: Path) -> Iterator[Path]:
    from assay.sources.locate import holds_tables, is_hidden

    for entry in sorted(folder.iterdir()):
        if is_hidden(entry) or not entry.name.isprintable() or not entry.exists():
            continue
        if not (target := entry.resolve()).is_relative_to(root) or target.is_relative_to(home):
            continue
        try:
            if holds_tables(entry):
                yield entry
            elif entry.is_dir() and not entry.is_symlink():
                yield from _table_paths(entry, root, home)
        except PermissionError:  # such as lost+found
            continue


def _folder(location: str, home: Path, is_local: bool) -> Path:
    if location:
        path = _outside(home, location, is_local)
        if path.is_dir():
            return path
        if path.is_file():
            raise AssayError(f"{path} is a file. Register its folder, or a database file as sqlite:///{path}.")
    # Text with = or @ may be a connection string with its password, and is not repeated.
    what = "The location is no folder or URL" if re.search(r"[=@]|^$", location) else f"There is no folder {location}"
    raise AssayError(f"{what}. Give a folder that exists, or a URL such as postgresql://user:password@host/name.")


def _outside(home: Path, location: str, is_local: bool) -> Path:
    """Returns the real path, and refuses one inside the workspace's home."""
    if not (is_local or Path(location).is_absolute()):
        raise AssayError("Give the whole path on the server, as in /srv/data or sqlite:////srv/data/shop.db.")
    try:
        path = Path(location).expanduser().resolve()
        path.exists()
    except (OSError, RuntimeError) as error:
        raise AssayError(f"Cannot use that path: {getattr(error, 'strerror', 'it leads nowhere')}.") from None
    if path.is_relative_to(home):
        raise AssayError("The workspace's own files cannot be a source.")
    return path
