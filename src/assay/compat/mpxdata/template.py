"""Reads and writes mpxdata's XML job template, and writes the settings file that each run leaves."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, cast, get_args
from xml.sax.saxutils import quoteattr

from assay.compat.safe_xml import parse_xml
from assay.documents import read_small_file
from assay.errors import AssayError, unknown_name
from assay.hub.model import ID_FIELD, ExtractSettings, Mode
from assay.report.text import clip

PROPERTIES = ("ixnCode", "inpFile", "fldDelim", "fields", "srcCode", "encoding", "skipRecs", "maxRecs", "maxErrs")
_FLAGS = {"ixnCode": ", or pass -ixnCode", "inpFile": ", or pass -inpFile"}
_CONTROL = re.compile("[\x00-\x1f]")


def read_template(path: Path, flags: Mapping[str, str | None]) -> ExtractSettings:
    """Reads a template. `flags` holds the command's values by property name, and overrules the file."""
    given = _properties(path) | {name: value for name, value in flags.items() if value is not None}
    for name in ("ixnCode", "inpFile", "srcCode"):
        if not given.get(name, "").strip():
            raise AssayError(f'{path} has no {name}. Add <property name="{name}" value="..."/>{_FLAGS.get(name, "")}.')
    mode = given["ixnCode"].strip().upper()
    if mode not in get_args(Mode):
        raise unknown_name("ixnCode", given["ixnCode"], get_args(Mode))

    def count(name: str) -> int:
        text = given.get(name, "").strip()
        if not re.fullmatch(r"[0-9]{0,15}", text):
            raise AssayError(f"{path}: {name} takes a whole number, such as 10, and not {text!r}.")
        return int(text or 0)

    delimiter = given.get("fldDelim") or "|"
    fields = given.get("fields", "").strip()
    return ExtractSettings(
        cast(Mode, mode),
        given["inpFile"].strip(),
        given["srcCode"].strip(),
        _delimiter(delimiter),
        [name.strip() for name in fields.split(",")] if fields else [],
        given.get("encoding", "").strip() or None,
        count("skipRecs"),
        count("maxRecs") or None,
        count("maxErrs"),
    )


def settings_text(context_id: str, extract: ExtractSettings) -> str:
    settings = {"contextId": context_id, **_as_properties(extract)}
    layout = [f"{place} = {name}" for place, name in enumerate(extract.fields, 1)]
    lines = [
        "# Each run writes this file from the job template, so edit that.",
        "[settings]",
        *(f"{name} = {value}" for name, value in settings.items() if name != "fields"),
        "",
        "[layout]",
        *(layout or ["# The first line of the input names the fields."]),
    ]
    return "\n".join(lines) + "\n"


def template_for(layout: Mapping[str, Any], system: str | None, id_column: str | None) -> str:
    """Returns a template that loads a file, given the `layout` that a run detected in it."""
    columns = layout["columns"]
    wanted = (id_column or layout["id_column"] or "").casefold()
    if not wanted:
        raise AssayError(
            f"No column of {layout['file']} looks like the members' ids. Add one, or name one with --id: "
            f"{clip(', '.join(columns), 200)}."
        )
    if wanted not in map(str.casefold, columns):
        raise unknown_name("column", str(id_column), columns, where=layout["file"])
    others = {ID_FIELD.casefold(): f"{ID_FIELD}_2"}
    fields = [ID_FIELD if n.casefold() == wanted else others.get(n.casefold(), n.replace(",", " ")) for n in columns]
    code = system or re.sub(r"\W+", "_", layout["table"])[:64]
    encoding = None if layout["encoding"] == "utf-8" else layout["encoding"]
    extract = ExtractSettings("MEMPUT", layout["file"], code, layout["delimiter"], fields, encoding, layout["skip"])
    lines = (
        f'  <property name="{name}" value={quoteattr(_CONTROL.sub(" ", value))}/>'
        for name, value in _as_properties(extract).items()
    )
    return "\n".join(['<job type="mpxdata">', *lines, "</job>\n"])


def _as_properties(extract: ExtractSettings) -> dict[str, str]:
    escaped = _CONTROL.sub(lambda found: f"\\x{ord(found[0]):02x}", extract.delimiter)
    properties = {
        "ixnCode": extract.mode,
        "inpFile": extract.file,
        "fldDelim": {"\t": "tab", " ": "space"}.get(extract.delimiter, escaped),
        "fields": ",".join(extract.fields),
        "srcCode": extract.system,
        "encoding": extract.encoding,
        "skipRecs": str(extract.skip),
        "maxRecs": str(extract.most or 0),
        "maxErrs": str(extract.most_rejects),
    }
    return {name: value for name, value in properties.items() if value}


def _properties(path: Path) -> dict[str, str]:
    root = parse_xml(read_small_file(path), str(path), "`assay hub template FILE` prints a template.")
    if root.tag.lower() != "job" or root.get("type", "mpxdata").lower() != "mpxdata":
        raise AssayError(f'{path} is no template of mpxdata, which starts with <job type="mpxdata">.')
    known = {name.casefold(): name for name in PROPERTIES}
    found = {}
    for each in root:
        written = each.get("name", "").strip()
        if each.tag.lower() != "property" or not written:
            raise AssayError(f'{path} has a <{each.tag}> that is no <property name="..." value="..."/>.')
        if (name := known.get(written.casefold())) is None:
            raise unknown_name("property", written, PROPERTIES, where="a template")
        if name in found:
            raise AssayError(f"{path} sets {name} twice. Remove one.")
        found[name] = each.get("value", each.text or "")
    return found


def _delimiter(text: str) -> str:
    """Decodes a delimiter. XML can hold no control character and turns a tab into a space, so those are spelt out."""
    if re.fullmatch(r"\\x[0-9a-fA-F]{2}", text):
        return chr(int(text[2:], 16))
    return {"\\t": "\t", "tab": "\t", "space": " "}.get(text.lower(), text)
