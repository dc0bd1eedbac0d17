"""Output files appear whole or not at all."""

import contextlib
import os
import shutil
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from assay import reach
from assay.errors import AssayError
from assay.leftovers import Journal
from assay.shortages import shortage_behind

_NAME_CHARACTERS_KEPT = 40
"""A temporary name keeps the end of its output's, which tells the format, and must stay within the system's limit."""


def check_output(path: Path, suffixes: Iterable[str], inputs: Iterable[object] = ()) -> None:
    """Refuses, before any work is done, an output that could not be written or would destroy an input."""
    *others, last = suffixes
    if not path.name.lower().endswith((*others, last)):
        raise AssayError(f"Cannot tell the format of {path}. End its name in {', '.join(others)} or {last}.")
    if path.is_dir():
        raise AssayError(f"Cannot write {path}: it is a folder.")
    if not path.parent.is_dir():
        raise AssayError(f"Cannot write {path}: there is no folder {path.parent}.")
    check_not_input(path, inputs)


def check_not_input(path: Path, inputs: Iterable[object]) -> None:
    """Refuses an output that would replace an input, or become a part of an input's folder of Parquet files."""
    for source in inputs:
        if not isinstance(source, str | os.PathLike):
            continue
        with contextlib.suppress(OSError, ValueError):  # one of the two is no file
            is_part = path.suffix == ".parquet" and path.resolve().is_relative_to(Path(source).resolve())
            if is_part or path.samefile(source):
                raise AssayError(f"{path} is also an input, and would be lost. Give the output another name.")


def check_distinct(paths: Iterable[Path | None]) -> None:
    resolved = [path.resolve() for path in paths if path]
    for path in resolved:
        if resolved.count(path) > 1:
            raise AssayError(f"Two outputs would both be written to {path}. Give each a name of its own.")


@contextlib.contextmanager
def replacing(path: Path, *, is_new: bool = False) -> Iterator[Path]:
    """Yields a path to write to, which takes the place of `path` once the block has ended well.

    `is_new` is for a file that others add to, such as a database: one that they have made meanwhile is kept.
    """
    target = path.resolve()
    aside = target.with_name(f".{os.urandom(4).hex()}.{target.name[-_NAME_CHARACTERS_KEPT:]}")
    try:
        with _removed_afterwards(aside):
            aside.touch(exist_ok=False)
            if target.exists():
                shutil.copymode(target, aside)
            yield aside
            if is_new:
                _place_new(aside, target)
            else:
                aside.replace(target)
            reach.supervisor.note_published(str(target))
    except OSError as error:
        raise AssayError(f"Cannot write {path}: {error.strerror or error}.") from None
    except Exception as error:
        if shortage := shortage_behind(error):
            raise shortage from None
        raise


@contextlib.contextmanager
def _removed_afterwards(aside: Path) -> Iterator[None]:
    """If this process is killed, then its supervisor or the next command removes the file."""
    reach.supervisor.note_aside(aside)
    with contextlib.ExitStack() as stack:
        with contextlib.suppress(OSError):  # an output needs no temporary folder
            stack.enter_context(Journal()).note(aside)
        try:
            yield
        finally:
            with contextlib.suppress(OSError):
                aside.unlink()


def write_texts(texts: Mapping[Path, str]) -> None:
    """None of the files appears until all are written."""
    with contextlib.ExitStack() as finished:
        for path, text in texts.items():
            finished.enter_context(replacing(path)).write_text(text, encoding="utf-8", errors="backslashreplace")


def already_written(outputs: Iterable[str]) -> str:
    """Returns the sentence that ends an error which came after some outputs had taken their places."""
    names = ", ".join(outputs)
    return f" Already written: {names}." if names else ""


def _place_new(aside: Path, target: Path) -> None:
    try:
        target.hardlink_to(aside)
    except OSError:  # the name is taken, or the file system has no hard links
        if target.exists() and target.stat().st_size:
            raise AssayError(
                f"Something else made {target} meanwhile, so nothing was written to it. Run this again."
            ) from None
        aside.replace(target)
