"""What the commands on a workspace share."""

import contextlib
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from assay.errors import AssayError

if TYPE_CHECKING:
    from assay.workspace.interface import Workspace


def workspace() -> "Workspace":
    from assay.workspace.connect import connect

    return connect()


def every(listing: Callable[..., list[Any]], key: str, cursor: str = "after", **arguments: Any) -> Iterable[Any]:
    from assay.workspace import connect

    return connect.every(listing, key, cursor, **arguments)


@contextlib.contextmanager
def telling_of_schedules() -> Iterator["Workspace"]:
    """Gives the workspace for a change, and afterwards says which schedules that has removed, stopped or replaced."""
    place = workspace()
    before = list(every(place.list_schedules, "job"))
    yield place
    after = {each.job: each for each in every(place.list_schedules, "job")}
    for old in before:
        new = after.get(old.job)
        if new is None:
            print(cell(f"The schedule {old.job} was removed too."), file=sys.stderr)
        elif new.stopped and not old.stopped:
            print(cell(f"The schedule {old.job} has stopped. {new.stopped}"), file=sys.stderr)
        elif new.run_name != old.run_name:
            print(cell(f"The schedule {old.job} no longer runs {old.run_name!r}: this replaces it."), file=sys.stderr)


def warn_without_email(opened: "Workspace", addresses: Sequence[str]) -> None:
    if addresses and not opened.can_email():
        print(
            "assay: No email will be sent, unless ASSAY_SMTP_HOST is set where runs are carried out.", file=sys.stderr
        )


def print_json(value: object) -> None:
    import pydantic_core

    print(pydantic_core.to_json(value).decode())


def show_list(items: Iterable[Any], columns: str, empty: str, *, as_json: bool) -> None:
    """Prints the items as JSON, or as a table of the fields that `columns` names."""
    if as_json:
        print_json(list(items))
    else:
        print_table([{name: getattr(item, name) for name in columns.split()} for item in items], empty)


def show_done(item: object, message: str, *, as_json: bool) -> None:
    if as_json:
        print_json(item)
    else:
        print(cell(message))


def print_table(rows: Sequence[Mapping[str, object]], empty: str = "") -> None:
    """Prints rows without the columns that are empty throughout, or the message `empty` if there is no row."""
    from rich.cells import cell_len

    if not rows:
        print(cell(empty), file=sys.stderr)
        return
    columns = []
    for name in rows[0]:
        cells = [cell(row[name]) for row in rows]
        if any(cells):
            cells.insert(0, name.upper() if name == "id" else name.capitalize())
            width = max(map(cell_len, cells))
            is_number = any(isinstance(row[name], int | float) for row in rows)
            pads = [" " * (width - cell_len(text)) for text in cells]
            columns.append([pad + text if is_number else text + pad for pad, text in zip(pads, cells, strict=True)])
    print("\n".join("  ".join(line).rstrip() for line in zip(*columns, strict=True)))


def print_text(text: str) -> None:
    """Prints a stored file with its lines and tabs, and with no other control character."""
    print("\n".join("\t".join(map(cell, line.split("\t"))) for line in text.splitlines()))


def cell(value: object) -> str:
    from assay.report.text import printable

    if isinstance(value, datetime):
        return f"{value.astimezone():%Y-%m-%d %H:%M:%S %Z}"
    if isinstance(value, list):
        return ", ".join(map(cell, value))
    if isinstance(value, dict):
        return cell([name if item is None else f"{name}={item}" for name, item in value.items()])
    return "" if value is None else printable(str(value))


def read_secret(prompt: str, *, from_stdin: bool) -> str:
    """Asks for a password or reads it from a pipe, since arguments show in the list of processes."""
    if sys.stdin.isatty():
        return str(click.prompt(prompt, hide_input=True, confirmation_prompt=not from_stdin, err=True))
    if not from_stdin:
        raise AssayError("There is no terminal to ask for the password. Pipe it in, with --password-stdin.")
    with contextlib.suppress(UnicodeDecodeError):
        return sys.stdin.buffer.readline().decode("utf-8-sig").rstrip("\r\n")
    raise AssayError("Standard input is not text in UTF-8.")


def yaml_text(path: Path) -> str:
    from assay.documents import read_document

    content = read_document(path).content
    return content.decode("utf-16" if content.startswith((b"\xff\xfe", b"\xfe\xff")) else "utf-8-sig")
