"""The notes on a sheet's cells. Their texts are in one part, and their boxes in a drawing in the old language VML."""

import itertools
import math
import re
from collections.abc import Iterator, Mapping

from assay.sources.places import cell_name
from assay.sources.workbook.copies.areas import LAST_COLUMN, LAST_ROW, CellArea, Place
from assay.sources.workbook.copies.elements import Node
from assay.sources.workbook.copies.package import Package
from assay.sources.workbook.copies.sheet import SheetPart

_AUTHOR = "Assay"
_OPENING, _CLOSING = "Assay found:\n", "\n(End of Assay's note)"
"""They enclose what Assay writes in a note, so that the next check can take out that and nothing else."""
_OWN_TEXT = re.compile(rf"(\n\n)?{_OPENING}((?!{_OPENING}).)*?{re.escape(_CLOSING)}", re.DOTALL)
_IDS_IN_BLOCK = 1024
"""A drawing claims blocks of so many shape ids, and no two drawings of a workbook may share one."""
_LETTERS_IN_LINE = 45
_NAMESPACES = {
    "v": "urn:schemas-microsoft-com:vml",
    "o": "urn:schemas-microsoft-com:office:office",
    "x": "urn:schemas-microsoft-com:office:excel",
}
_EMPTY_DRAWING = '<xml><o:shapelayout v:ext="edit"><o:idmap v:ext="edit" data=""/></o:shapelayout></xml>'
_BOX_TYPE = (
    '<v:shapetype id="_x0000_t202" coordsize="21600,21600" o:spt="202" path="m,l,21600r21600,l21600,xe">'
    '<v:stroke joinstyle="miter"/><v:path gradientshapeok="t" o:connecttype="rect"/></v:shapetype>'
)
_BOX = (
    '<v:shape id="_x0000_s{id}" type="#_x0000_t202" fillcolor="#ffffe1" o:insetmode="auto" '
    'style="position:absolute;width:240pt;height:{height}pt;visibility:hidden">'
    '<v:fill color2="#ffffe1"/><v:shadow on="t" color="black" obscured="t"/><v:path o:connecttype="none"/>'
    '<v:textbox style="mso-direction-alt:auto"><div style="text-align:left"></div></v:textbox>'
    '<x:ClientData ObjectType="Note"><x:MoveWithCells/><x:SizeWithCells/>'
    "<x:Anchor>{left}, 15, {row}, 2, {right}, 15, {bottom}, 2</x:Anchor><x:AutoFill>False</x:AutoFill>"
    "<x:Row>{row}</x:Row><x:Column>{column}</x:Column></x:ClientData></v:shape>"
)
_SHAPE = re.compile(r"<(\w+:)shape\s(?:[^>]*/>|.*?</\1shape>)", re.DOTALL)
_NOTE_PLACE = re.compile(r"ObjectType=.Note.*?:Row>\s*(\d+)\s*<.*?:Column>\s*(\d+)\s*<", re.DOTALL)
_BLOCKS = re.compile(r"""(:idmap\b[^>]*?\bdata=["'])([^"']*)""")


def free_blocks(package: Package) -> Iterator[int]:
    """Yields the blocks of shape ids that no drawing of the workbook uses."""
    used = [0]
    for name in package.archive.sizes():
        if name.lower().endswith(".vml"):
            drawing = _drawing(package, name)
            used += [int(number) // _IDS_IN_BLOCK for number in re.findall(r"_x0000_s(\d+)", drawing)]
            used += [int(number) for _, listed in _BLOCKS.findall(drawing) for number in re.findall(r"\d+", listed)]
    return itertools.count(max(used) + 1)


def has_own_notes(package: Package, sheet: str) -> bool:
    parts = package.related(package.xlsx.sheets[sheet], "comments").values()
    return any(_OPENING.strip().encode() in package.archive.read(part) for part in parts)


def write_notes(package: Package, sheet: SheetPart, texts: Mapping[Place, str], blocks: Iterator[int]) -> None:
    """Puts these notes in the place of those from an earlier check. A person's note is kept, and gets the text too."""
    part = next(iter(package.related(sheet.part, "comments").values()), None)
    root = package.read(part) if part else Node("comments", {"xmlns": package.namespace})
    package.put(part or package.add(sheet.part, "comments", "comments{}.xml")[1], root)
    authors, listing = root.child("authors"), root.child("commentList", after=("authors",))
    if _AUTHOR not in [author.text for author in authors.all("author")]:
        authors.add("author").content.append(_AUTHOR)
    names = [author.text for author in authors.all("author")]
    threads = {str(number) for number, name in enumerate(names) if name.startswith("tc=")}

    earlier = {CellArea.named(note.get("ref")).corner: note for note in listing.all("comment")}
    notes = {place: note for place, note in earlier.items() if _remove_own_text(note)}
    gone = earlier.keys() - notes.keys()
    boxes = {place: text for place, text in texts.items() if place not in notes}
    for place, text in texts.items():
        if place in boxes:
            notes[place] = listing.new("comment", ref=cell_name(*place), authorId=names.index(_AUTHOR))
            _append(notes[place], _OPENING + text + _CLOSING)
        elif notes[place].get("authorId") not in threads:  # Excel writes a thread's stand-in anew from the thread.
            _append(notes[place], f"\n\n{_OPENING}{text}{_CLOSING}")
    listing.content = [notes[place] for place in sorted(notes)]
    _write_boxes(package, sheet, boxes, gone, blocks)


def _remove_own_text(note: Node) -> bool:
    """Takes out what an earlier check wrote, and tells whether the note is to stay."""
    text = note.child("text")
    pieces = [*text.all("t"), *text.all("r", "t")]
    own = _OWN_TEXT.search("".join(piece.text for piece in pieces))
    if not own:
        return True
    start, end = own.span()
    for piece in pieces:  # A spreadsheet that has saved the note may have cut it into other runs.
        whole = piece.text
        piece.content = [whole[: max(start, 0)] + whole[max(end, 0) :]]
        piece.attributes["xml:space"] = "preserve"
        start, end = start - len(whole), end - len(whole)
    text.content = [each for each in text.content if isinstance(each, Node) and all(t.text for t in each.all("t"))]
    return any(piece.text.strip() for piece in pieces)


def _append(note: Node, addition: str) -> None:
    """A text is either one `t` or a series of runs, which come before any phonetic hints."""
    text = note.child("text")
    runs = [Node(text.new("r").tag, content=[plain]) for plain in text.all("t")] + text.all("r")
    run = text.new("r")
    font = run.add("rPr")
    font.add("sz", val=9)
    font.add("rFont", val="Tahoma")
    run.add_text(addition)
    text.content = [*runs, run, *text.all("rPh"), *text.all("phoneticPr")]


def _write_boxes(
    package: Package, sheet: SheetPart, texts: Mapping[Place, str], gone: set[Place], blocks: Iterator[int]
) -> None:
    """The drawing may hold buttons too. It is changed as text, since Excel's own VML is not always well-formed XML."""
    drawings = package.related(sheet.part, "vmlDrawing")
    keys = [key for each in sheet.tail.all("legacyDrawing") for key in each.attributes.values() if key in drawings]
    if keys:
        part = drawings[keys[0]]
        drawing = _drawing(package, part)
    else:
        key, part = package.add(sheet.part, "vmlDrawing", "drawings/vmlDrawing{}.vml")
        sheet.show_notes(key)
        drawing = _EMPTY_DRAWING

    def unless_gone(shape: re.Match[str]) -> str:
        place = _NOTE_PLACE.search(shape[0])
        return "" if place and (int(place[1]), int(place[2])) in gone else shape[0]

    drawing = _SHAPE.sub(unless_gone, drawing)
    own = list(itertools.islice(blocks, math.ceil(len(texts) / (_IDS_IN_BLOCK - 1))))
    ids = (block * _IDS_IN_BLOCK + number for block in own for number in range(1, _IDS_IN_BLOCK))
    drawing = _BLOCKS.sub(lambda found: found[1] + ",".join(filter(None, [found[2], *map(str, own)])), drawing, count=1)
    root = re.search(r"<xml\b[^>]*>", drawing)
    if not root or "</xml>" not in drawing:
        raise ValueError("a drawing is not VML")
    lacking = "".join(f' xmlns:{key}="{name}"' for key, name in _NAMESPACES.items() if f"xmlns:{key}=" not in root[0])
    boxes = [_box(number, place, text) for number, (place, text) in zip(ids, texts.items(), strict=False)]
    box_type = "" if re.search(r"id=._x0000_t202", drawing) else _BOX_TYPE
    drawing = drawing.replace("<xml", f"<xml{lacking}", 1).replace("</xml>", f"{box_type}{''.join(boxes)}</xml>")
    package.put(part, [drawing.encode("latin-1")])


def _box(number: int, place: Place, text: str) -> str:
    row, column = place
    lines = 3 + sum(math.ceil(len(line) / _LETTERS_IN_LINE) for line in text.splitlines())
    left, right, bottom = min(column + 1, LAST_COLUMN), min(column + 5, LAST_COLUMN), min(row + lines, LAST_ROW)
    return _BOX.format(id=number, height=13 * lines, row=row, column=column, left=left, right=right, bottom=bottom)


def _drawing(package: Package, part: str) -> str:
    """Latin-1 gives every byte back, whatever the encoding is."""
    return package.archive.read(part).decode("latin-1")
