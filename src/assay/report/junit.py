"""A check as JUnit XML, which CI systems show as test results."""

from collections import Counter
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from assay.quality.model import ROWS_LISTED, Check, Finding, TableCheck
from assay.report import check_words
from assay.report.outcomes import Judgement, outcomes
from assay.report.text import printable
from assay.results import now

# XML cannot hold these two even as references. `printable` spells out the others that it bars.
_NONCHARACTERS = {0xFFFE: "\\ufffe", 0xFFFF: "\\uffff"}


def render(check: Check) -> str:
    root = Element("testsuites", name="assay check")
    root.extend([_suite(check, table) for table in check.tables])
    if unchecked := check_words.not_checked(check):
        suite = SubElement(root, "testsuite", name="not checked")
        for part in unchecked:
            SubElement(SubElement(suite, "testcase", classname="not checked", name=printable(part)), "skipped")
    return document(root)


def render_error(cause: str) -> str:
    """Gives the report of a check that an error stopped."""
    cause = "\n".join(map(printable, cause.split("\n")))
    root = Element("testsuites", name="assay check")
    suite = SubElement(root, "testsuite", name="assay check", timestamp=now().removesuffix("Z"))
    case = SubElement(suite, "testcase", classname="assay check", name="The check runs to its end")
    SubElement(case, "error", message=cause.partition("\n")[0], type="stopped").text = cause
    return document(root)


def document(root: Element) -> str:
    """Writes the suites, each with its counts."""
    for element in (*root, root):
        _count(element)
    indent(root)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{tostring(root, "unicode")}\n'.translate(_NONCHARACTERS)


def _suite(check: Check, table: TableCheck) -> Element:
    name = printable(table.name)
    suite = Element("testsuite", name=name, timestamp=check.created.removesuffix("Z"))
    rules_file = check.rules_file
    facts = {
        "source": table.source,
        "rows": table.rows,
        "narrowing": table.narrowing and str(table.narrowing),
        "sample": table.sample and table.sample.method,
        "score": table.score,
        "score_method": table.score_method,
        "version": check.version,
        "rules": rules_file and rules_file.name,
        "rules_sha256": rules_file and rules_file.sha256,
        "not_checked": "; ".join(rules_file.not_checked) if rules_file and rules_file.not_checked else None,
        "baseline": check.baseline,
    }
    properties = SubElement(suite, "properties")
    for key, value in facts.items():
        if value is not None:
            SubElement(properties, "property", name=key, value=printable(str(value)))

    # CI systems merge cases of one name, and some take a report with no case for a failure.
    seen: Counter[tuple[str, str]] = Counter()
    for outcome in outcomes(check, table):
        seen[outcome.group, outcome.name] += 1
        repeat = seen[outcome.group, outcome.name]
        title = printable(outcome.name) + (f" ({repeat})" if repeat > 1 else "")
        _describe(SubElement(suite, "testcase", classname=f"{name}.{outcome.group}", name=title), outcome)
    if not seen:
        SubElement(suite, "testcase", classname=name, name="The table can be read")
    if table.findings:
        SubElement(suite, "system-out").text = "\n".join(map(_finding, table.findings))
    return suite


def _finding(finding: Finding) -> str:
    extent = check_words.extent(finding)
    if finding.addresses or finding.keys:
        extent += f" ({check_words.where(finding, ROWS_LISTED)})"
    return printable(f"{check_words.place(finding)}, {extent}: {finding.message}")


def _describe(case: Element, outcome: Judgement) -> None:
    rows = check_words.where(outcome, ROWS_LISTED)
    values = ", ".join(map(printable, outcome.values))
    owner = outcome.owner and f"Owner: {printable(outcome.owner)}"
    details = "\n".join(
        filter(None, [f"Expected: {outcome.asked}", f"Found: {outcome.seen}", outcome.note, rows, values, owner])
    )
    if outcome.fails:
        tag = "error" if outcome.status == "broken" else "failure"
        SubElement(case, tag, message=outcome.seen, type=outcome.group).text = details
    else:
        SubElement(case, "system-out").text = ("Warning\n" if outcome.status == "warned" else "") + details


def _count(element: Element) -> None:
    for attribute, tag in (("tests", "testcase"), ("failures", "failure"), ("errors", "error")):
        element.set(attribute, str(len(element.findall(f".//{tag}"))))
    if element.tag == "testsuite" and (skipped := element.findall(".//skipped")):
        element.set("skipped", str(len(skipped)))
