"""The parts of a workbook's archive, some of them changed, with the lists that tie them together."""

import contextlib
import itertools
import posixpath
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from xml.parsers import expat

from assay.errors import AssayError
from assay.sources.places import WorkbookFile
from assay.sources.workbook.archive import Archive, part_key
from assay.sources.workbook.copies.elements import DECLARATION, Node, parse
from assay.sources.workbook.xlsx import Xlsx

RELATIONS = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
_TYPES = "[Content_Types].xml"
_SHEET_TYPE = "application/vnd.openxmlformats-officedocument.spreadsheetml.{}+xml"
_MAIN_TYPES = {
    ".xlsx": _SHEET_TYPE.format("sheet.main"),
    ".xlsm": "application/vnd.ms-excel.sheet.macroEnabled.main+xml",
}
_NO_RELATIONS = b'<Relationships xmlns="http://schemas.openxmlformats.org/package/2006/relationships"/>'
_LARGE_PART = 1 << 30
"""A part of this size may outgrow a plain zip archive. Others do without ZIP64, which some spreadsheets refuse."""
_COMPRESSION = 3
"""It takes half the time of the usual level, for a file that is a tenth larger."""


class Package:
    """A workbook that is being changed. The source is only read, and a part that nobody changes is copied as it is."""

    def __init__(self, path: Path) -> None:
        self.archive = Archive(path)
        self.xlsx = Xlsx(self.archive)
        self.main = self.archive.main()
        self._changed: dict[str, Node | Iterable[bytes] | None] = {}
        """The new content of parts, by their keys. None stands for a part that is left out."""
        self._new_names: list[str] = []
        root = self.read(self.main)
        self.namespace = root.get("xmlns:" + root.tag.partition(":")[0]) or root.get("xmlns")
        is_strict = "purl.oclc.org" in self.namespace
        self.relations_namespace = "http://purl.oclc.org/ooxml/officeDocument/relationships" if is_strict else RELATIONS

    def read(self, name: str, default: bytes = b"") -> Node:
        """Parses a part, for looking only."""
        changed = self._changed.get(part_key(name))
        return changed if isinstance(changed, Node) else parse(self.archive.read(name) or default)

    def edit(self, name: str, default: bytes = b"") -> Node:
        """Parses a part, which will be written as the caller leaves it."""
        root = self.read(name, default)
        self.put(name, root)
        return root

    def put(self, name: str, content: Node | Iterable[bytes] | None) -> None:
        if not self._has(name):
            self._new_names.append(name)
        self._changed[part_key(name)] = content

    def related(self, owner: str, kind: str) -> dict[str, str]:
        """Names the parts of a kind, such as `comments`, that a part refers to, by their ids."""
        folder = posixpath.dirname(owner)
        targets = {
            relation.get("Id"): posixpath.join(folder, relation.get("Target"))
            for relation in self.read(_relations_of(owner), _NO_RELATIONS).all("Relationship")
            if relation.get("Type").endswith(f"/{kind}")
        }
        return {key: part_key(name) for key, name in targets.items() if self._has(name)}

    def add(self, owner: str, kind: str, pattern: str) -> tuple[str, str]:
        """Registers a new part, whose name is `pattern` with a number. Returns its id in its owner, and its name."""
        names = (self.archive.beside_main(pattern.format(number)) for number in itertools.count(1))
        name = next(name for name in names if not self._has(name))
        is_drawing = kind == "vmlDrawing"  # which the strict form of the standard has no names of its own for
        content_type = "application/vnd.openxmlformats-officedocument.vmlDrawing" if is_drawing else None
        self._set_type(name, content_type or _SHEET_TYPE.format(kind))
        relations = self.edit(_relations_of(owner), _NO_RELATIONS)
        taken = {relation.get("Id") for relation in relations.all("Relationship")}
        key = next(key for number in itertools.count(1) if (key := f"rId{number}") not in taken)
        namespace = RELATIONS if is_drawing else self.relations_namespace
        target = posixpath.relpath(f"/{name}", f"/{posixpath.dirname(part_key(owner))}")
        relations.add("Relationship", Id=key, Type=f"{namespace}/{kind}", Target=target)
        self.put(name, ())
        return key, name

    def remove(self, owner: str, kind: str) -> None:
        """Leaves out the parts of a kind that a part refers to."""
        for key, name in self.related(owner, kind).items():
            relations = self.edit(_relations_of(owner))
            relations.content = [each for each in relations.all("Relationship") if each.get("Id") != key]
            self._set_type(name, None)
            self.put(name, None)
            self.detach(name)

    def detach(self, owner: str) -> None:
        """Makes a part refer to no other."""
        self.put(_relations_of(owner), None)

    def _fit_to(self, ending: str) -> list[str]:
        """Makes the workbook the kind that its ending says, or Excel would refuse it. Returns notes for the user."""
        types = {part_key(each.get("PartName")): each.get("ContentType") for each in self.read(_TYPES).all("Override")}
        if types.get(self.main) != _MAIN_TYPES[ending]:
            self._set_type(self.main, _MAIN_TYPES[ending])
        if ending == ".xlsm" or not self.related(self.main, "vbaProject"):
            return []
        self.remove(self.main, "vbaProject")
        return ["The macros were left out, since an .xlsx file cannot hold them. End the name in .xlsm to keep them."]

    def write(self, path: Path) -> list[str]:
        """Writes the workbook, which can be done only once. Returns notes for the user."""
        notes = self._fit_to(path.suffix.lower())
        sizes = self.archive.sizes() | dict.fromkeys(self._new_names, 0)
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=_COMPRESSION) as archive:
            for name, size in sizes.items():
                content = self._changed.get(part_key(name), self.archive.blocks(name))
                if isinstance(content, Node):
                    content = [(DECLARATION + content.xml()).encode()]
                if content is not None:
                    with archive.open(name, "w", force_zip64=size > _LARGE_PART) as part:
                        part.writelines(content)
        return notes

    def _has(self, name: str) -> bool:
        return name in self.archive or part_key(name) in self._changed

    def _set_type(self, name: str, content_type: str | None) -> None:
        types = self.edit(_TYPES)
        for each in types.all("Override"):
            if part_key(each.get("PartName")) == part_key(name):
                name = each.get("PartName").lstrip("/")
                types.content.remove(each)
        if content_type:
            types.add("Override", PartName=f"/{name}", ContentType=content_type)


@contextlib.contextmanager
def explained(file: WorkbookFile) -> Iterator[None]:
    """Explains any damage in the parts that reading did not need, and refuses a workbook that is no longer the same."""
    name = file.path.name
    try:
        yield
    except (expat.ExpatError, zipfile.BadZipFile, zlib.error, ValueError, RecursionError) as error:
        raise AssayError(
            f"{name} cannot be copied, since a part of it is damaged ({error}). "
            "Open it in a spreadsheet program, and save it again."
        ) from None
    if file.path.stat().st_mtime_ns != file.modified:
        raise AssayError(f"{name} was changed while it was being read. Run this again.")


def _relations_of(name: str) -> str:
    folder, file = posixpath.split(name.lstrip("/"))
    return posixpath.join(folder, "_rels", f"{file}.rels")
