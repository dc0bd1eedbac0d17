"""Works out what a SOURCE is, and which reader it needs."""

import codecs
import contextlib
import dataclasses
import glob
import importlib
import itertools
import os
import re
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path, PurePath
from typing import BinaryIO, NoReturn

from assay import reach
from assay.errors import AssayError
from assay.shortages import spilling
from assay.sources.databases.urls import may_hold_password
from assay.sources.model import Found, ReadContext, ReadLog
from assay.sources.names import AnyPath, table_name, without_compression
from assay.sources.text import compression_of, utf8_chunks

_READERS = {
    "delimited": "csv.reader",
    "json": "json.reader",
    "workbook": "workbook.reader",
    "parquet": "parquet.reader",
    "delta": "parquet.delta",
    "frames": "frames",
    "databases": "databases.registry",
    "sqlite": "databases.sqlite.reader",
    "duckdb": "databases.duckdb.reader",
}
_READER_BY_SUFFIX = {
    **dict.fromkeys([".csv", ".tsv", ".tab", ".psv"], "delimited"),
    **dict.fromkeys([".json", ".jsonl", ".ndjson", ".geojson"], "json"),
    **dict.fromkeys([".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"], "workbook"),
    **dict.fromkeys([".parquet", ".pq"], "parquet"),
    **dict.fromkeys([".sqlite", ".sqlite3", ".db"], "sqlite"),
    ".duckdb": "duckdb",
}
_READER_BY_CONTENT = {
    rb"PAR1[\x00-\x1f]": "parquet",
    rb"SQLite format 3\x00": "sqlite",
    rb"(?s).{8}DUCK..\x00\x00": "duckdb",
    rb"PK\x03\x04|\xd0\xcf\x11\xe0": "workbook",
}
_NO_TABLES = {
    rb"\x89PNG|\xff\xd8\xff|GIF8[79]a": "a picture",
    rb"%PDF-": "a PDF document",
    rb"version https://git-lfs": "a Git LFS pointer, whose content has not been fetched",
}
_MARKUP = re.compile(
    rb"\s*(<(!doctype|html|\?xml|table[ >])|MIME-Version:|<[a-z!](?>.*?<table[\s>]).*?<tr[\s>])",
    re.IGNORECASE | re.DOTALL,
)
_MARKUP_SEARCH_BYTES = 64 << 10
_XML_SPREADSHEET = re.compile(rb"<(\w+:)?Workbook\s")
_NAMED, _FOLDERS_SEARCHED = 10, 50


def find_tables(source: object, context: ReadContext) -> list[Found]:
    if isinstance(source, Found):
        return [source]
    if not isinstance(source, str | os.PathLike):
        return _find_with("frames", source, context)
    text = os.fspath(source)
    reach.current.admit(text)
    if re.match(r"(?i)s3a?://", text):
        return _on_s3(text, context)
    if re.match(r"[\w+:]{2,}://", text):
        return _find_with("databases", text, context)
    if text == "-":
        if sys.stdin.isatty():
            raise AssayError("The source - reads standard input, but nothing is piped in.")
        return _in_copy(sys.stdin.buffer, "stdin", "stdin", context)
    path = Path(text).expanduser()
    if text and path.exists():  # before patterns: a file's name may hold brackets
        return _at_path(path, context)
    matches = [Path(match) for match in sorted(glob.glob(str(path), recursive=True))] if text else []  # noqa: PTH207
    matches = [match for match in matches if reach.current.allows(match.parent)]
    if not matches and (registered := reach.readable(text)):
        return find_tables(registered, context)
    if not matches:
        missing = f"No file matches {text}." if re.search(r"[*?]", text) else _not_found(text)
        raise AssayError(f"{missing} {reach.current.advice()}".strip())
    return _in_matches(matches, context)


def _in_matches(matches: Sequence[AnyPath], context: ReadContext) -> list[Found]:
    return [
        found for match in matches if match.is_file() or _is_one_table(match) for found in _among_others(match, context)
    ]


def _on_s3(url: str, context: ReadContext) -> list[Found]:
    from assay.sources.s3 import S3Path

    path = S3Path.of(url)
    if path.is_file() or path.is_dir():
        return _at_path(path, context)
    if not (matches := path.matches()):
        raise AssayError(
            f"No file matches {path}." if re.search(r"[*?]", url) else f"There is no file or folder {path}."
        )
    return _in_matches(matches, context)


def _not_found(text: str) -> str:
    if may_hold_password(text):
        return "The source is neither a file nor a URL. Write a database as postgresql://user@host/name."
    return f"There is no file or folder {text}."


def _find_with(reader: str, source: object, context: ReadContext) -> list[Found]:
    """Readers are imported on demand, so that a command pays only for the one it uses."""
    module = _READERS[reader]
    found: list[Found] = importlib.import_module(f"assay.sources.{module}").find(source, context)
    return found


def _at_path(path: AnyPath, context: ReadContext) -> list[Found]:
    if isinstance(path, Path):
        reach.current.admit(path)
    if path.is_dir():
        return _in_folder(path, context)
    if path.is_file():
        reader = _reader_of(path, context)
        if isinstance(path, Path) or reader in ("delimited", "json", "parquet"):
            return _find_with(reader, path, context)
        with path.open("rb") as file:  # the other readers' libraries open the file themselves
            return _in_copy(file, path.name, str(path), context)
    name = PurePath(path.name).stem
    with path.open("rb") as pipe:
        return _in_copy(pipe, name, name, context)


def _in_copy(source: BinaryIO, name: str, location: str, context: ReadContext) -> list[Found]:
    """Only this machine has the copy, so it is read here."""
    copy = context.engine.scratch_path() / name
    copy.parent.mkdir()
    with spilling(), copy.open("wb") as file:
        shutil.copyfileobj(source, file)
    here = dataclasses.replace(context, engine=context.engine.local)
    return [dataclasses.replace(found, location=location) for found in _at_path(copy, here)]


def _is_one_table(folder: AnyPath) -> str | None:
    """The reader of a folder whose files are parts of one table."""
    from assay.sources.parquet import delta
    from assay.sources.parquet import reader as parquet

    return "delta" if delta.is_delta(folder) else "parquet" if parquet.is_dataset(folder) else None


def is_hidden(entry: AnyPath) -> bool:
    return entry.name.startswith((".", "_", "~$"))


def holds_tables(entry: AnyPath) -> bool:
    """Whether a folder's entry counts among its tables. No file is opened."""
    return bool(_is_one_table(entry)) if entry.is_dir() else _suffix(entry) in _READER_BY_SUFFIX


def _in_folder(folder: AnyPath, context: ReadContext) -> list[Found]:
    if reader := _is_one_table(folder):
        return _find_with(reader, folder, context)
    entries: list[AnyPath] = [entry for entry in folder.iterdir() if not is_hidden(entry) and holds_tables(entry)]
    entries.sort(key=lambda entry: entry.name)
    if not entries and (below := _tables_below(folder)):
        names = ", ".join("/".join(each.parts[len(folder.parts) :]) for each in below[:_NAMED])
        raise AssayError(
            f"The folder {folder} holds no tables itself, but its subfolders do: {names}"
            f"{', ...' if below[_NAMED:] else '.'} Add one to the source after a slash, as in {below[0]}."
        )
    if not entries:
        raise AssayError(
            f"The folder {folder} holds no tables. For subfolders or other endings, use a pattern: '{folder}/**/*.txt'."
        )
    return [found for entry in entries for found in _among_others(entry, context)]


def _tables_below(folder: AnyPath) -> list[AnyPath]:
    """The nearest few, for a message."""
    folders, tables = [folder], list[AnyPath]()
    for parent in itertools.islice(folders, _FOLDERS_SEARCHED):
        with contextlib.suppress(OSError):
            entries: list[AnyPath] = list(parent.iterdir())
            for entry in sorted(entries, key=lambda entry: entry.name):
                if is_hidden(entry) or (isinstance(entry, Path) and not reach.current.allows(entry)):
                    continue
                if holds_tables(entry):
                    tables.append(entry)
                elif entry.is_dir():
                    folders.append(entry)
                if len(tables) > _NAMED:
                    return tables
    return tables


def _among_others(path: AnyPath, context: ReadContext) -> list[Found]:
    """A file that cannot be read stops the work only if `--table` picks it."""
    try:
        return _at_path(path, context)
    except AssayError as error:
        message = f"{error} To go on without it, pick the other tables with --table."

    def refuse(log: ReadLog) -> NoReturn:
        raise AssayError(message)

    return [Found(table_name(path), str(path), refuse)]


def _suffix(path: AnyPath) -> str:
    return without_compression(path).suffix.lower()


def _by_content(start: bytes) -> str | None:
    return next((reader for magic, reader in _READER_BY_CONTENT.items() if re.match(magic, start)), None)


def format_of(path: Path) -> str | None:
    """The reader that a binary file needs, or will need once it has been written."""
    if not path.is_file() or not path.stat().st_size:
        return _READER_BY_SUFFIX.get(path.suffix.lower())
    with path.open("rb") as file:
        return _by_content(file.read(64))


def _no_table_but_markup(path: AnyPath) -> AssayError:
    return AssayError(f"{path.name} is not a table: it is an HTML or XML document.")


def _reader_of(path: AnyPath, context: ReadContext) -> str:
    """The content decides before the name does: many an `.xls` export is tab-separated text."""
    with path.open("rb") as file:
        start = file.read(_MARKUP_SEARCH_BYTES)
    if not start:
        raise AssayError(f"{path.name} is not a table: it is empty.")
    for magic, description in _NO_TABLES.items():
        if re.match(magic, start):
            raise AssayError(f"{path.name} is not a table: it is {description}.")
    if _suffix(path) == ".zip":
        raise AssayError(f"{path.name} is an archive. Unpack it first.")
    if reader := _by_content(start):
        return reader
    reader = _READER_BY_SUFFIX.get(_suffix(path))
    if reader in ("delimited", "json"):
        if _MARKUP.match(start.removeprefix(codecs.BOM_UTF8)):
            raise _no_table_but_markup(path)  # such as the error page that a download gave
        return reader
    if reader and compression_of(start):
        raise AssayError(f"{path.name} is compressed, which only CSV and JSON files may be. Unpack it first.")
    if reader and reader != "workbook":
        return reader  # which names the damage
    text = next(utf8_chunks(path, context, ReadLog()), b"")
    if _MARKUP.match(text, 0, _MARKUP_SEARCH_BYTES):
        if _XML_SPREADSHEET.search(text, 0, _MARKUP_SEARCH_BYTES):
            raise AssayError(f"{path.name} is in Excel's XML format of 2003. Open it, and save it as xlsx or CSV.")
        if reader != "workbook":
            raise _no_table_but_markup(path)
        return "workbook.web_page"
    return "json" if re.match(rb'\s*(\{\s*["}]|\[\s*([\[{"\]]|-?\d[\d.]*\s*,))', text) else "delimited"
