"""A diff as JUnit XML. Each table has the same three cases in every run, so that CI can follow them."""

from collections.abc import Iterable
from xml.etree.ElementTree import Element, SubElement

from assay.diffing.model import Diff
from assay.report import diff_words as words
from assay.report.junit import document
from assay.report.text import printable

_CASES = {
    "columns": "Both sides have the same columns",
    "rows": "Both sides have the same rows",
    "cells": "Each cell is the same",
}


def render(diff: Diff) -> str:
    root = Element("testsuites", name="assay diff")
    for table in diff.tables:
        suite = SubElement(root, "testsuite", name=printable(table.name), timestamp=diff.created.removesuffix("Z"))
        properties = SubElement(suite, "properties")
        for name, source in (("left", table.left.source), ("right", table.right.source)):
            SubElement(properties, "property", name=name, value=printable(source))
        statements = list(words.statements(table))
        for topic, title in _CASES.items():
            _case(suite, title, (each for each in statements if each.topic == topic and each.is_difference))
        remarks = [
            *words.method(table),
            *words.remarks(table),
            *(f"{each}." for each in statements if not each.is_difference),
        ]
        SubElement(suite, "system-out").text = "\n".join(remarks)
    if len(diff.tables) != 1 or diff.tables_only_left or diff.tables_only_right:
        _case(SubElement(root, "testsuite", name="tables"), "Both sides have the same tables", words.lone_tables(diff))
    return document(root)


def _case(suite: Element, title: str, differences: Iterable[words.Statement]) -> None:
    case = SubElement(suite, "testcase", classname=suite.attrib["name"], name=title)
    if listed := list(differences):
        text = "\n".join("\n  ".join([str(each), *each.details]) for each in listed)
        SubElement(case, "failure", message=str(listed[0]), type="diff").text = text
