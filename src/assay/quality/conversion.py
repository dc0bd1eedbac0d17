"""Prints another tool's rules as a rules file of Assay's."""

from collections.abc import Iterator
from typing import Any

from assay.quality.rules.imported.translation import TranslatedDocument
from assay.quality.suggest import one_line


def as_yaml(document: TranslatedDocument, origin: str) -> str:
    return "".join(f"{line}\n" for line in _lines(document, origin))


def _lines(document: TranslatedDocument, origin: str) -> Iterator[str]:
    yield _comment(f"Assay's rules for {origin}.")
    yield from (_comment(f"Not checked: {each}") for each in document.not_checked[None])
    yield from (f"{key}: true" for key in ("partial", "any_name") if key in document.root)
    if variables := document.root.get("variables"):
        yield "variables:"
        yield from (f"  {name}:" + ("" if text is None else f" {one_line(text)}") for name, text in variables.items())
    yield "tables:"
    for name, section in document.root["tables"].items():
        yield f"  {one_line(name)}:" + ("" if any(section.values()) else " {}")
        yield from (f"    {_comment(f'Not checked: {each}')}" for each in document.not_checked[name])
        for key, entries in section.items():
            if entries:
                yield f"    {key}:"
                yield from (f"      - {one_line(_plain(entry))}" for entry in entries)


def _comment(text: str) -> str:
    return "# " + "".join(letter if letter.isprintable() else " " for letter in text)


def _plain(part: Any) -> Any:
    if isinstance(part, dict):
        return {key: _plain(value) for key, value in part.items() if value is not False}
    return [_plain(each) for each in part] if isinstance(part, list) else part
