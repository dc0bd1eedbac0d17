"""Where a registered source is, and which tables it holds."""

import fnmatch
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from assay.errors import AssayError, unknown_name

_SERVERS = ("postgresql", "postgres", "mysql", "mariadb")
_FILES = ("sqlite", "duckdb")
_ENDING = r"\.([ctp]sv|tab|\w*jsonl?|xls\w?|ods|parquet|pq|sqlite3?|db|duckdb)(\.\w+)?$"
_WRITTEN_PASSWORD = re.compile(
    rf"(?i)\b(?:{'|'.join(_SERVERS)})(?:\+\w+)?://(?:[^\s:/]{{0,200}}:\S{{1,500}}@|\S{{0,500}}[?&]\w{{0,9}}(?:password|passwd|pwd)=)"
)


def stored_form(home: Path, location: str, *, is_local: bool) -> dict[str, str | None]:
    """The columns that keep a location. Paths are made whole, since a server starts in another folder."""
    from assay.sources.urls import parse_url
    from assay.workspace.sealing import seal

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
    from assay.workspace.sealing import KEY_FILE, unseal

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


def pick_tables(tables: Sequence[str], patterns: Iterable[str], where: str) -> list[str]:
    """As `--table` picks them. A file answers to its path, with or without its ending."""
    named: dict[str, set[str]] = {}
    for table in tables:
        for name in (table.casefold(), re.sub(_ENDING, "", table.casefold())):
            named.setdefault(name, set()).add(table)
    picked: set[str] = set()
    for pattern in patterns:
        folded = pattern.casefold()
        fitting = fnmatch.filter(named, folded) if re.search(r"[*?[]", folded) else []
        matches = [table for name in (folded, *fitting) for table in named.get(name, ())]
        if not matches:
            raise unknown_name("table", pattern, tables, where=where)
        picked.update(matches)
    return [table for table in dict.fromkeys(tables) if table in picked]


def refuse_passwords(text: str, file_name: str) -> None:
    """Every user can read a stored file."""
    if written := _WRITTEN_PASSWORD.search(text):
        line = text.count("\n", 0, written.start()) + 1
        raise AssayError(
            f"{file_name}, line {line}: A stored file may not hold a database's password. "
            "Register the URL with `assay source add NAME URL`, and write that name here."
        )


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
