"""Works out what a SOURCE is, and which reader it needs."""

import codecs
import collections
import contextlib
import dataclasses
import glob
import os
import re
import shutil
import sys
from collections.abc import Iterable
from pathlib import Path, PurePath
from typing import BinaryIO, NoReturn

from assay import reach
from assay.errors import AssayError
from assay.shortages import spilling
from assay.sources import formats
from assay.sources.databases.urls import may_hold_password
from assay.sources.formats import Format
from assay.sources.model import Found, ReadContext, ReadLog
from assay.sources.names import table_name, without_compression
from assay.sources.paths import AnyPath, first_bytes, is_in_reach, open_binary
from assay.sources.text import compression_of, utf8_chunks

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
_JSON_START = re.compile(rb'\s*(\{\s*["}]|\[\s*([\[{"\]]|-?\d[\d.]*\s*,))')
_TABLES_NAMED = 10
_FOLDERS_SEARCHED = 50


def find_tables(source: object, context: ReadContext) -> list[Found]:
    """Lists the tables of a path, a pattern, a URL, a registered name, `-` or a data frame. It reads no rows."""
    if isinstance(source, Found):
        return [source]
    if not isinstance(source, str | os.PathLike):
        return formats.FRAME.find(source, context)
    text = os.fspath(source)
    reach.current.admit(text)
    if re.match(r"(?i)s3a?://", text):
        return _on_s3(text, context)
    if re.match(r"[\w+:]{2,}://", text):
        from assay.sources.databases import tables

        return tables.find(text, context)
    if text == "-":
        if sys.stdin.isatty():
            raise AssayError("The source - reads standard input, but nothing is piped in.")
        return _in_copy(sys.stdin.buffer, "stdin", "stdin", context)
    return _on_disk(text, context)


def _on_disk(text: str, context: ReadContext) -> list[Found]:
    if text:  # an empty path would be the current folder
        path = Path(text).expanduser()
        if path.exists():  # before patterns, since a file's name may hold brackets
            return _at_path(path, context)
        matches = map(Path, sorted(glob.glob(str(path), recursive=True)))  # noqa: PTH207
        if allowed := [match for match in matches if is_in_reach(match.parent)]:
            return _in_matches(allowed, context)
    if registered := reach.readable(text):
        return find_tables(registered, context)
    raise AssayError(f"{_not_found(text)} {reach.current.advice()}".strip())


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
    if re.search(r"[*?]", text):
        return f"No file matches {text}."
    if may_hold_password(text):
        return "The source is neither a file nor a URL. Write a database as postgresql://user@host/name."
    return f"There is no file or folder {text}."


def _in_matches(matches: Iterable[AnyPath], context: ReadContext) -> list[Found]:
    tables = (match for match in matches if match.is_file() or _format_of_folder(match))
    return [found for path in tables for found in _among_others(path, context)]


def _at_path(path: AnyPath, context: ReadContext) -> list[Found]:
    if isinstance(path, Path):  # before it is looked at, so that an error tells nothing of what is out of reach
        reach.current.admit(path)
    if path.is_dir():
        return _in_folder(path, context)
    if not path.is_file():
        name = PurePath(path.name).stem
        with open_binary(path) as pipe:
            return _in_copy(pipe, name, name, context)
    format = _format_of_file(path, context)
    if format.needs_local_file and not isinstance(path, Path):
        with open_binary(path) as file:
            return _in_copy(file, path.name, str(path), context)
    return format.find(path, context)


def _in_copy(source: BinaryIO, name: str, location: str, context: ReadContext) -> list[Found]:
    """Copies a stream to a temporary file. Only this machine has that file, so a cluster does not read it."""
    copy = context.engine.scratch_path() / name
    copy.parent.mkdir()
    with spilling(), copy.open("wb") as file:
        shutil.copyfileobj(source, file)
    here = dataclasses.replace(context, engine=context.engine.local)
    return [dataclasses.replace(found, location=location) for found in _at_path(copy, here)]


def _format_of_folder(folder: AnyPath) -> Format | None:
    """Returns the format of a folder whose files are parts of one table, and None for any other folder."""
    from assay.sources.parquet.delta import is_delta
    from assay.sources.parquet.reader import is_dataset

    if is_delta(folder):
        return formats.DELTA
    return formats.PARQUET if is_dataset(folder) else None


def is_hidden(entry: AnyPath) -> bool:
    return entry.name.startswith((".", "_", "~$"))


def holds_tables(entry: AnyPath) -> bool:
    """Whether a folder's entry counts among its tables. A file counts by its name alone."""
    return bool(_format_of_folder(entry) if entry.is_dir() else formats.by_suffix(_suffix(entry)))


def _in_folder(folder: AnyPath, context: ReadContext) -> list[Found]:
    if format := _format_of_folder(folder):
        return format.find(folder, context)
    if entries := list(filter(holds_tables, _visible_entries(folder))):
        return [found for entry in entries for found in _among_others(entry, context)]
    below = _tables_below(folder)
    if not below:
        raise AssayError(
            f"The folder {folder} holds no tables. For subfolders or other endings, use a pattern: '{folder}/**/*.txt'."
        )
    names = ", ".join("/".join(each.parts[len(folder.parts) :]) for each in below[:_TABLES_NAMED])
    end = ", ..." if len(below) > _TABLES_NAMED else "."
    raise AssayError(
        f"The folder {folder} holds no tables itself, but its subfolders do: {names}{end} "
        f"Add one to the source after a slash, as in {below[0]}."
    )


def _visible_entries(folder: AnyPath) -> list[AnyPath]:
    entries: list[AnyPath] = [entry for entry in folder.iterdir() if not is_hidden(entry)]
    return sorted(entries, key=lambda entry: entry.name)


def _tables_below(folder: AnyPath) -> list[AnyPath]:
    """Returns the nearest few tables in the subfolders, for a message."""
    waiting = collections.deque([folder])
    tables: list[AnyPath] = []
    for _ in range(_FOLDERS_SEARCHED):
        if not waiting:
            break
        with contextlib.suppress(OSError):
            for entry in filter(is_in_reach, _visible_entries(waiting.popleft())):
                if holds_tables(entry):
                    tables.append(entry)
                elif entry.is_dir():
                    waiting.append(entry)
                if len(tables) > _TABLES_NAMED:
                    return tables
    return tables


def _among_others(path: AnyPath, context: ReadContext) -> list[Found]:
    """Lists the tables of one file among several. If it cannot be read, that stops the work only once it is picked."""
    try:
        return _at_path(path, context)
    except AssayError as error:
        message = f"{error} To go on without it, pick the other tables with --table."

    def refuse(log: ReadLog) -> NoReturn:
        raise AssayError(message)

    return [Found(table_name(path), str(path), refuse)]


def _suffix(path: AnyPath) -> str:
    return without_compression(path).suffix.lower()


def _format_of_file(path: AnyPath, context: ReadContext) -> Format:
    """The content decides before the name does, since many an `.xls` export is tab-separated text."""
    start = first_bytes(path, _MARKUP_SEARCH_BYTES)
    _refuse_other_files(path, start)
    if format := formats.by_content(start):
        return format
    by_name = formats.by_suffix(_suffix(path))
    if by_name is None:
        return _format_of_text(path, context, may_be_web_page=False)
    if by_name in (formats.CSV, formats.JSON):
        if _MARKUP.match(start.removeprefix(codecs.BOM_UTF8)):
            raise _no_table_but_markup(path)  # such as the error page that a download gave
        return by_name
    if compression_of(start):
        raise AssayError(f"{path.name} is compressed, which only CSV and JSON files may be. Unpack it first.")
    if by_name is formats.WORKBOOK:
        return _format_of_text(path, context, may_be_web_page=True)
    return by_name  # whose reader will say how the file is damaged


def _refuse_other_files(path: AnyPath, start: bytes) -> None:
    if not start:
        raise AssayError(f"{path.name} is not a table: it is empty.")
    for magic, description in _NO_TABLES.items():
        if re.match(magic, start):
            raise AssayError(f"{path.name} is not a table: it is {description}.")
    if _suffix(path) == ".zip":
        raise AssayError(f"{path.name} is an archive. Unpack it first.")


def _format_of_text(path: AnyPath, context: ReadContext, *, may_be_web_page: bool) -> Format:
    text = next(utf8_chunks(path, context, ReadLog()), b"")
    if not _MARKUP.match(text, 0, _MARKUP_SEARCH_BYTES):
        return formats.JSON if _JSON_START.match(text) else formats.CSV
    if _XML_SPREADSHEET.search(text, 0, _MARKUP_SEARCH_BYTES):
        raise AssayError(f"{path.name} is in Excel's XML format of 2003. Open it, and save it as xlsx or CSV.")
    if not may_be_web_page:
        raise _no_table_but_markup(path)
    return formats.WEB_PAGE


def _no_table_but_markup(path: AnyPath) -> AssayError:
    return AssayError(f"{path.name} is not a table: it is an HTML or XML document.")
