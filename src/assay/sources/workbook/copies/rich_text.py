"""Text in which some letters have a format of their own. It is stored as a series of runs."""

import difflib
import re
from collections.abc import Collection

from assay.sources.workbook.copies.elements import Node, parse, uncoded
from assay.sources.workbook.copies.package import Package
from assay.sources.workbook.markup import Markup, pieces


def shared_runs(package: Package, numbers: Collection[int]) -> dict[int, list[Node]]:
    """Gives the runs of those of these shared strings that have any."""
    part = package.archive.beside_main("sharedStrings.xml")
    prefix = package.xlsx.prefix(part)
    element = re.compile(rb"<%bsi\b.*?</%bsi\s*>" % (prefix, prefix), re.DOTALL)
    found = {}
    before = 0
    with package.archive.open(part) as file:
        for xml in pieces(file, prefix + b"si"):
            markup = Markup(xml)
            strings = markup.tags(prefix + b"si")
            for at in set((strings.searchsorted(markup.tags(prefix + b"r")) - 1).tolist()):
                if before + at in numbers and (string := element.match(xml, markup.starts[strings[at]])):
                    found[before + at] = parse(string[0]).all("r")
            before += len(strings)
    return found


def add_reworded(string: Node, runs: list[Node], new: str) -> None:
    """Writes the new text into a string, with each letter in the format of the old letter that it stands for."""
    texts = [uncoded("".join(each.text for each in run.all("t"))) for run in runs]
    owners = [at for at, text in enumerate(texts) for _ in text] or [0]
    parts = [""] * len(runs)
    for _, start, end, new_start, new_end in difflib.SequenceMatcher(None, "".join(texts), new).get_opcodes():
        for step, letter in enumerate(new[new_start:new_end]):
            parts[owners[max(min(start + step, end - 1), 0)]] += letter
    for run, part in zip(runs, parts, strict=True):
        if part:
            written = string.add("r")
            for font in run.all("rPr"):  # It is written anew, since the sheet may use another prefix.
                written.add("rPr").content = [
                    string.new(each.name, **each.attributes) for each in font.content if isinstance(each, Node)
                ]
            written.add_text(part)
