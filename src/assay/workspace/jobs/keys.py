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
    """The order with its keys sealed. Those that are sealed already stay as they are."""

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
    """The order with an override that gives each `mask` step its key in the clear.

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
        value = unseal_key(home, options.get(found[0][2:-1]) or "")
        return value.replace("${", "$${") if value else found[0]

    overrides = dict(order.overrides)
    for name, step in named_steps(root).items():
        if _has_key(step):
            key = re.sub(f"{SEALED_KEY}|{_REFERENCE.pattern}", clear, step["key"])
            overrides[name] = {**overrides.get(name, {}), "key": key}
    return dataclasses.replace(order, overrides=overrides)


def refuse_short_keys(document: Document) -> None:
    """Its author could not see the fault once the key is sealed. A key that uses an option is judged in each run."""
    from assay.jobs.steps.transform.mask import SHORTEST_KEY

    for step in filter(_has_key, document.root["steps"]):
        if not _REFERENCE.search(step["key"]) and len(step["key"].encode()) < SHORTEST_KEY:
            message = f"The key needs at least {SHORTEST_KEY} characters, or it could be guessed."
            raise document.error(step.lines.get("key", step.line), message)


def sealed_text(home: Path, text: str) -> str:
    return sealed(home, JobOrder(text)).text


def without_keys(text: str) -> str:
    """A job's text with `(hidden)` for each key, as the audit log keeps it."""
    return _with_keys(JobOrder(text), lambda _: "(hidden)").text


def _with_keys(order: Order, convert: Callable[[str], str]) -> Order:
    """Converts each key in the job's text, in the options of its run, and in its overrides."""
    root = parse_document(order.text.encode(), Path(order.file_name)).root
    as_run = document_of(order).root if order.overrides else root
    options = _key_options(as_run)

    def convert_key(key: str) -> str:
        """In `abc${salt}`, the reference to the option stays."""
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
    """Other steps have a `key` that names columns."""
    return isinstance(step, dict) and step.get("use") == "mask" and isinstance(step.get("key"), str)


def _keys(root: Any) -> set[str]:
    return {step["key"] for step in root["steps"] if _has_key(step)}


def _key_options(root: Any) -> set[str]:
    """The options that only keys use. One that another step uses too cannot be sealed, since that step needs it."""
    others = [{**step, "key": None} if _has_key(step) else step for step in root["steps"]]
    return set(_references(list(_keys(root)))) - set(_references(others))


def _references(node: Any) -> Iterator[str]:
    if isinstance(node, str):
        yield from (reference[2:-1] for reference in _REFERENCE.findall(node))
    for part in node.values() if isinstance(node, dict) else node if isinstance(node, list) else ():
        yield from _references(part)


def _with_scalars(text: str, scalars: dict[tuple[str, str], str]) -> str:
    """Replaces values in YAML, and nothing else. Each is named by its key and its old value; an alias finds its own."""
    scalars = {place: new for place, new in scalars.items() if place[1] != new}
    if not scalars:
        return text
    anchored = {old: new for (_, old), new in scalars.items()}
    line_starts = [int(text.startswith("\ufeff")), *(found.end() for found in _LINE_BREAK.finditer(text)), len(text)]
    pieces, done, name = [], 0, ""
    event: Any
    for event in yaml.parse(text.encode(), yaml.CBaseLoader):
        if not isinstance(event, yaml.ScalarEvent):
            continue
        new = anchored.get(event.value) if event.anchor else scalars.get((name, event.value))
        name, marks = event.value, (event.start_mark, event.end_mark)
        if new is not None:
            start, end = (line_starts[mark.line] + mark.column for mark in marks if mark)
            pieces += [text[done:start], f"&{event.anchor} " if event.anchor else "", _as_yaml(new)]
            done = start + len(text[start:end].rstrip())  # a block of lines ends after its last line break
    return "".join(pieces) + text[done:]


def _as_yaml(value: str) -> str:
    if re.fullmatch(r"[\w()-]+", value, re.ASCII) and not value.startswith("-"):
        return value
    return str(yaml.safe_dump(value, default_style='"', width=1 << 30)).rstrip()
