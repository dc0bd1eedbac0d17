"""Keeps the keys of `mask` steps sealed wherever the workspace stores a job or a run.

A key is replaced where it stands, so the job's text keeps its layout and comments, and can be shown, edited and saved
again. So is the value of an option that only keys use. Only a run's own process gets the keys in the clear.
"""

import dataclasses
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeVar

import yaml

from assay.documents import Document, parse_document
from assay.errors import AssayError
from assay.values.credentials import SEALED_KEY
from assay.workspace.jobs.documents import document_of, named_steps
from assay.workspace.jobs.model import JobOrder
from assay.workspace.store.encryption import KEY_FILE, seal_key, unseal_key

Order = TypeVar("Order", bound=JobOrder)
_REFERENCE = re.compile(r"((?<!\$)\$\{[^}]*\})")
_LINE_BREAK = re.compile("\r\n|[\r\n\x85\u2028\u2029]")


def sealed(home: Path, order: Order) -> Order:
    """Returns the order with its keys encrypted. Those that are sealed already stay as they are."""

    def seal(key: str) -> str:
        if not re.fullmatch(SEALED_KEY, key):
            return seal_key(home, key)
        if unseal_key(home, key) is None:
            raise AssayError(
                f"A step's key was sealed by another workspace, or with another {KEY_FILE} or ASSAY_SECRET_KEY. "
                "Write the key itself in its place."
            )
        return key

    return _with_keys(order, seal)


def opened(home: Path, order: Order) -> Order:
    """Returns the order with an override that gives each `mask` step its key in the clear.

    A sealed key that was copied to any other place stays sealed, so no step can be made to print it. So does one that
    cannot be unsealed, and its step then stops the run.
    """
    if not re.search(SEALED_KEY, str(order)):
        return order
    root = document_of(order).root
    options = {**root.get("options", {}), **order.options}

    def clear(found: re.Match[str]) -> str:
        if not _REFERENCE.fullmatch(found[0]):
            return unseal_key(home, found[0]) or found[0]
        value = unseal_key(home, options.get(_option_in(found[0])) or "")
        return value.replace("${", "$${") if value else found[0]

    overrides = dict(order.overrides)
    for name, step in named_steps(root).items():
        if _has_key(step):
            key = re.sub(f"{SEALED_KEY}|{_REFERENCE.pattern}", clear, step["key"])
            overrides[name] = {**overrides.get(name, {}), "key": key}
    return dataclasses.replace(order, overrides=overrides)


def refuse_short_keys(document: Document) -> None:
    """Refuses a short key while its author can still see it. A key that uses an option is judged in each run."""
    from assay.jobs.steps.transform.mask import SHORTEST_KEY

    for step in filter(_has_key, document.root["steps"]):
        if not _REFERENCE.search(step["key"]) and len(step["key"].encode()) < SHORTEST_KEY:
            message = f"The key needs at least {SHORTEST_KEY} characters, or it could be guessed."
            raise document.error(step.lines.get("key", step.line), message)


def sealed_text(home: Path, text: str) -> str:
    return sealed(home, JobOrder(text)).text


def without_keys(text: str) -> str:
    """Returns a job's text with `(hidden)` for each key, as the audit log keeps it."""
    return _with_keys(JobOrder(text), lambda _: "(hidden)").text


def _with_keys(order: Order, convert: Callable[[str], str]) -> Order:
    """Converts each key in the job's text, in the options of its run, and in its overrides."""
    root = parse_document(order.text.encode(), Path(order.file_name)).root
    as_run = document_of(order).root if order.overrides else root
    options = _key_options(as_run)

    def convert_key(key: str) -> str:
        """Converts only the literal parts. In `abc${salt}`, the reference to the option stays as it is."""
        parts = filter(None, _REFERENCE.split(key))
        return "".join(part if _REFERENCE.fullmatch(part) else convert(part) for part in parts)

    defaults = root.get("options") or {}
    scalars = {("key", key): convert_key(key) for key in _keys(root)}
    scalars |= {(name, value): convert(value) for name in options if (value := defaults.get(name))}
    overrides = {step: dict(changes) for step, changes in order.overrides.items()}
    for changes in overrides.values():
        if isinstance(key := changes.get("key"), str) and key in _keys(as_run):
            changes["key"] = convert_key(key)
    return dataclasses.replace(
        order,
        text=_with_scalars(order.text, scalars),
        options={name: convert(value) if name in options and value else value for name, value in order.options.items()},
        overrides=overrides,
    )


def _has_key(step: Any) -> bool:
    """Says whether this is a `mask` step with a key. In other steps, `key` names columns and is no secret."""
    return isinstance(step, dict) and step.get("use") == "mask" and isinstance(step.get("key"), str)


def _keys(root: Any) -> set[str]:
    return {step["key"] for step in root["steps"] if _has_key(step)}


def _key_options(root: Any) -> set[str]:
    """Returns the options that only keys use. One that another step also needs cannot be sealed."""
    others = [{**step, "key": None} if _has_key(step) else step for step in root["steps"]]
    return set(_references(list(_keys(root)))) - set(_references(others))


def _references(node: Any) -> Iterator[str]:
    """Yields the name in each `${name}` within a part of a document."""
    if isinstance(node, str):
        yield from map(_option_in, _REFERENCE.findall(node))
    elif isinstance(node, dict):
        yield from _references(list(node.values()))
    elif isinstance(node, list):
        for part in node:
            yield from _references(part)


def _option_in(reference: str) -> str:
    return reference.removeprefix("${").removesuffix("}")


def _with_scalars(text: str, scalars: dict[tuple[str, str], str]) -> str:
    """Replaces values in YAML text, and leaves its layout and comments as they are.

    `scalars` maps a key and its old value to the new value. A value with an anchor is replaced under any key, since an
    alias may carry it to the one that is meant.
    """
    scalars = {(key, old): new for (key, old), new in scalars.items() if old != new}
    if not scalars:
        return text
    anchored = {old: new for (_, old), new in scalars.items()}
    line_starts = [int(text.startswith("\ufeff")), *(found.end() for found in _LINE_BREAK.finditer(text)), len(text)]
    pieces = []
    done = 0
    previous = ""  # In a mapping, the scalar before a value is its key.
    event: Any
    for event in yaml.parse(text.encode(), yaml.CBaseLoader):
        if not isinstance(event, yaml.ScalarEvent):
            continue
        new = anchored.get(event.value) if event.anchor else scalars.get((previous, event.value))
        previous = event.value
        marks = (event.start_mark, event.end_mark)
        if new is not None:
            start, end = (line_starts[mark.line] + mark.column for mark in marks if mark)
            pieces += [text[done:start], f"&{event.anchor} " if event.anchor else "", _as_yaml(new)]
            done = start + len(text[start:end].rstrip())  # a block of lines ends after its last line break
    return "".join(pieces) + text[done:]


def _as_yaml(value: str) -> str:
    if re.fullmatch(r"[\w()-]+", value, re.ASCII) and not value.startswith("-"):
        return value
    return str(yaml.safe_dump(value, default_style='"', width=1 << 30)).rstrip()
