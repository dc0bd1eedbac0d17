"""Where a registered source is, and which tables it holds."""

import re
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote

from assay.errors import AssayError, unknown_name

if TYPE_CHECKING:
    from assay.documents import Document
    from assay.jobs.step import Step

_LOCATION_KEYS = ("source", "to", "file", "baseline", "rules")
"""Those that name a source or a file, in jobs and rules."""
_SERVERS = ("postgresql", "postgres", "mysql", "mariadb")
_FILES = ("sqlite", "duckdb")
_WRITTEN_PASSWORD = re.compile(
    rf"(?i)\b(?:{'|'.join(_SERVERS)})(?:\+\w+)?://(?:[^\s:/]{{0,200}}:\S{{1,500}}@|\S{{0,500}}[?&]\w{{0,9}}(?:password|passwd|pwd)=)"
)


def stored_form(home: Path, location: str, *, is_local: bool) -> dict[str, str | None]:
    """The columns that keep a location. Paths are made whole, since a server starts in another folder."""
    from assay.sources.databases.urls import parse_url
    from assay.workspace.store.encryption import seal

    url = re.fullmatch(r"(?s)(\w+)(?:\+\w+)?://(.*)", location := location.strip())
    if not url:
        return {"kind": "folder", "location": str(_folder(location, home, is_local)), "sealed_url": None}
    if (scheme := url[1].lower()) in _SERVERS:
        shown = parse_url(location).shown
        sealed = None if shown == location else seal(home, location)
        return {"kind": "database", "location": shown, "sealed_url": sealed}
    if scheme not in _FILES:
        raise unknown_name("kind of database", scheme, [*_SERVERS, *_FILES])
    if not re.match(r"/[^?]", url[2]):
        raise AssayError(f"Write {scheme}:///relative/path, or {scheme}:////absolute/path.")
    path = str(_outside(home, unquote(url[2][1:].partition("?")[0]), is_local))
    escaped = path.replace("%", "%25").replace("?", "%3F")
    return {"kind": "database", "location": f"{scheme}:///{escaped}", "sealed_url": None}


def full_location(home: Path, source: Any) -> str:
    """The SOURCE that a row of `sources` stands for. It may hold a password."""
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
    """No rows are read."""
    from assay.api.reading import read_context
    from assay.sources.locate import find_tables, holds_tables

    with read_context({}) as context:
        if source.kind == "database":
            return [found.name for found in find_tables(full_location(home, source), context)]
        root = Path(source.location)
        paths = [root] if holds_tables(root) else _table_paths(root, root, home)
        return [path.relative_to(root).as_posix() for path in paths]


def named_location(text: str, location_of: Callable[[str], str | None]) -> str | None:
    """What a registered source's `NAME` stands for, or for a folder also `NAME/orders.csv`."""
    name, _, rest = text.partition("/")
    if (location := location_of(name)) is None or not rest:
        return location
    return None if "://" in location else str(Path(location, rest.lstrip("/")))


def locations_of(step: "Step") -> dict[str, str]:
    """By key. A choice among words, as in `to: alpha2`, is none."""
    keys = (key for key, field in type(step).model_fields.items() if field.annotation in (str, str | None))
    return {key: text for key in keys if key in _LOCATION_KEYS and (text := getattr(step, key)) is not None}


def refuse_passwords(document: "Document", options: Mapping[str, str] | None = None) -> None:
    """Every user can read a stored file. Its locations are judged as a run gets them; a URL counts anywhere."""
    from assay.sources.databases.urls import may_hold_password
    from assay.values.credentials import holds_secret

    defaults = document.root.get("options") if isinstance(document.root, dict) else None
    values = {**(defaults if isinstance(defaults, dict) else {}), **(options or {})}
    lines = [
        line
        for line, location in _locations(document.root)
        if may_hold_password(filled := re.sub(r"\$\{([^{}]*)\}", lambda name: str(values.get(name[1]) or ""), location))
        or (re.search(r"://.*[?@]", filled) and holds_secret(filled))  # a folder may be named token=abc
    ]
    if written := _WRITTEN_PASSWORD.search(text := document.content.decode(errors="replace")):
        lines.append(text.count("\n", 0, written.start()) + 1)
    if lines:
        raise document.error(
            lines[0],
            "A stored file or a run's options may not hold a database's password, nor a URL with a token. "
            "Register the URL with `assay source add NAME URL`, and write that name here.",
        )


def _locations(node: Any) -> Iterator[tuple[int, str]]:
    for key, value in node.items() if isinstance(node, dict) else enumerate(node) if isinstance(node, list) else ():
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
    if location and (path := _outside(home, location, is_local)).is_dir():
        return path
    if location and path.is_file():
        raise AssayError(f"{path} is a file. Register its folder, or a database file as sqlite:///{path}.")
    what = "The location is no folder or URL" if re.search(r"[=@]|^$", location) else f"There is no folder {location}"
    raise AssayError(f"{what}. Give a folder that exists, or a URL such as postgresql://user:password@host/name.")


def _outside(home: Path, location: str, is_local: bool) -> Path:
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
