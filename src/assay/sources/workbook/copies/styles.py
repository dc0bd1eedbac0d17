"""A workbook's cell styles. A cell that is to look otherwise gets a copy of its style with that one difference."""

import re
from collections.abc import Collection

from assay.errors import AssayError
from assay.sources.workbook.copies.elements import Node, parse
from assay.sources.workbook.copies.package import Package

_MOST_STYLES = 65_490
"""Excel's limit."""
_ORDER = ("numFmts", "fonts", "fills", "borders", "cellStyleXfs", "cellXfs")
_NO_COLOUR = {"indexed": "64"}
_DATE_FORMATS = frozenset([*range(14, 23), *range(27, 37), *range(45, 48), *range(50, 59)])
"""The built-in formats that show a number as a date or a time."""
_LITERALS = re.compile(r'"[^"]*"|\[(?![hms]+\])[^\]]*\]|[\\_*].|General', re.IGNORECASE)


class Styles:
    """Adds styles behind those that the workbook has, so that no other cell's number changes its meaning."""

    def __init__(self, package: Package) -> None:
        self._package = package
        self._part = next(iter(package.related(package.main, "styles").values()), None)
        self._root = package.read(self._part) if self._part else Node("styleSheet", {"xmlns": package.namespace})
        self._fill_in_defaults()
        self._styles, self._fills, self._fonts = map(self._entries, ("cellXfs", "fills", "fonts"))
        self._codes = {each.get("numFmtId"): each.get("formatCode") for each in self._root.all("numFmts", "numFmt")}
        self._made: dict[tuple[object, ...], str] = {}
        self._is_changed = False

    def filled(self, style: str, colour: str) -> str:
        """Gives the style with a solid fill. A colour that it had stays behind the new one, for `clear`."""
        if ("fill", style, colour) not in self._made:
            old = self._fills[min(int(self._style(style).get("fillId", "0")), len(self._fills) - 1)]
            solid = [each for each in old.all("patternFill") if each.get("patternType") == "solid"]
            behind = next((found.attributes for each in solid for found in each.all("fgColor")), None)
            fill = self._root.new("fill")
            pattern = fill.add("patternFill", patternType="solid")
            pattern.add("fgColor", rgb=_twin(colour) if behind else colour)
            pattern.add("bgColor", **(behind or _NO_COLOUR))
            number = self._listed(self._fills, fill)
            self._made["fill", style, colour] = self._variant(style, fillId=number, applyFill="1")
        return self._made["fill", style, colour]

    def clear(self, colours: Collection[str]) -> None:
        """Gives every cell that `filled` gave one of these colours its own colour back."""
        twins = set(map(_twin, colours))
        for pattern in self._root.all("fills", "fill", "patternFill"):
            front, behind = pattern.first("fgColor"), pattern.first("bgColor")
            colour = front.get("rgb").upper() if front else ""
            if colour in colours or colour in twins:
                self._is_changed = True
                pattern.content = []
                if behind and colour in twins:
                    pattern.add("fgColor", **behind.attributes)
                else:
                    pattern.attributes["patternType"] = "none"

    def shows_dates(self, style: str) -> bool:
        number = self._style(style).get("numFmtId", "0")
        if number in self._codes:
            return bool(re.search(r"(?i)[ymdhs]", _LITERALS.sub("", self._codes[number])))
        return int(number) in _DATE_FORMATS

    def with_format(self, style: str, number: int) -> str:
        """Gives the style with one of the built-in number formats."""
        return self._variant(style, numFmtId=str(number), applyNumberFormat="1")

    def with_font(self, *effects: str, colour: str = "FF000000") -> str:
        """Gives a plain style whose font has such effects as `b` for bold."""
        font = self._root.new("font")
        for effect in effects:
            font.add(effect)
        font.add("sz", val=11)
        font.add("color", rgb=colour)
        font.add("name", val="Calibri")
        return self._variant("0", fontId=self._listed(self._fonts, font), applyFont="1")

    def save(self) -> None:
        if not self._is_changed:
            return
        if len(self._styles) > _MOST_STYLES:
            raise AssayError(f"The workbook would have more than the {_MOST_STYLES:,} cell formats that Excel allows.")
        self._set("cellXfs", self._styles)
        self._set("fills", self._fills)
        self._set("fonts", self._fonts)
        part = self._part or self._package.add(self._package.main, "styles", "styles.xml")[1]
        self._package.put(part, self._root)

    def _style(self, style: str) -> Node:
        found = self._styles[int(style) if int(style) < len(self._styles) else 0]
        return found.first("Fallback", "xf") or found

    def _variant(self, style: str, **attributes: str) -> str:
        key = (style, *attributes.items())
        if key not in self._made:
            variant = self._style(style).copy()
            variant.attributes |= attributes
            self._made[key] = str(len(self._styles))
            self._styles.append(variant)
            self._is_changed = True
        return self._made[key]

    def _listed(self, entries: list[Node], entry: Node) -> str:
        """Adds a font or a fill once, and returns its number."""
        key = (entry.xml(),)
        if key not in self._made:
            self._made[key] = str(len(entries))
            entries.append(entry)
        return self._made[key]

    def _entries(self, name: str) -> list[Node]:
        """An entry may be wrapped in `AlternateContent`, and counts all the same."""
        return [each for each in self._root.child(name).content if isinstance(each, Node)]

    def _set(self, name: str, entries: list[Node]) -> None:
        listing = self._root.child(name)
        listing.content, listing.attributes["count"] = list(entries), str(len(entries))

    def _fill_in_defaults(self) -> None:
        """Some programs leave out lists that they do not need. Excel keeps the first two fills for itself."""
        defaults = {
            "fonts": ['<font><sz val="11"/><name val="Calibri"/></font>'],
            "fills": [f'<fill><patternFill patternType="{kind}"/></fill>' for kind in ("none", "gray125")],
            "borders": ["<border/>"],
            "cellXfs": ['<xf numFmtId="0" fontId="0" fillId="0" borderId="0"/>'],
        }
        prefix = self._root.tag.removesuffix(self._root.name)
        for name, entries in defaults.items():
            self._root.child(name, after=_ORDER[: _ORDER.index(name)])
            own = self._entries(name)
            lacking = [parse(re.sub("</?", rf"\g<0>{prefix}", xml).encode()) for xml in entries[len(own) :]]
            self._set(name, own + lacking)


def _twin(colour: str) -> str:
    """Gives a colour that looks the same, and says that the cell has one of its own behind it.

    The colour behind cannot tell that by itself, since LibreOffice makes one up for every fill that it saves.
    """
    return f"{int(colour, 16) + 1:08X}"
