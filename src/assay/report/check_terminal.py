"""A check as a terminal summary: the verdict, what failed, then the findings."""

import functools
from collections.abc import Iterator

from rich.cells import cell_len
from rich.console import Console, RenderableType
from rich.text import Text

from assay.phrases import counted
from assay.quality.model import Check, Finding, TableCheck
from assay.report import check_words
from assay.report.outcomes import Judgement, Status, gravest_first, outcomes, verdict
from assay.report.terminal import LaidOut, change, cut, fit, hanging, heading, malformed_rows, some_of
from assay.report.text import printable, visible

_SIGNS: dict[Status, tuple[str, str]] = {
    "broken": ("× ", "red"),
    "failed": ("× ", "red"),
    "warned": ("! ", "yellow"),
    "passed": ("✓ ", "green"),
}
_TABLES_LISTED = 40
_TABLES_IN_DETAIL = 8
_OUTCOMES_SHOWN = 40
_FINDINGS_SHOWN = 30
_FEWEST_OUTCOMES, _FEWEST_FINDINGS = 8, 4
"""The tables share the lines above, and each gets at least these."""
_RUNS_OF_ROWS = 5
_NAME_WIDTH = 26
_VALUE_WIDTH = 30


def render(check: Check) -> RenderableType:
    return LaidOut(functools.partial(_lines, check))


def _lines(check: Check, console: Console, width: int) -> Iterator[Text]:
    alone = len(check.tables) == 1
    tables = sorted(check.tables, key=lambda table: (table.passed, table.score or 0))
    judged = [(table, outcomes(check, table)) for table in tables]
    everything = [outcome for _, found in judged for outcome in found]
    yield from _verdict(check, everything, console, width)
    if not check.values_shown:
        yield Text("Cell values are left out.", "dim")
    if not alone:
        yield from _overview(judged, width)
        judged = [pair for pair in judged if _has_news(*pair)]
    detailed = judged[:_TABLES_IN_DETAIL]
    for table, found in detailed:
        yield Text()
        yield from heading(table, counted(table.rows, "row"), console, width)
        if not any(outcome.group == "layout" for outcome in found):
            yield from malformed_rows(table.malformed, console, width)
        yield from _score(table, console, width)
        yield from _outcomes(
            gravest_first(found), max(_OUTCOMES_SHOWN // len(detailed), _FEWEST_OUTCOMES), alone, console, width
        )
        yield from _findings(table, max(_FINDINGS_SHOWN // len(detailed), _FEWEST_FINDINGS), console, width)
    if unchecked := check_words.not_checked(check):
        yield Text()
        yield Text("Not checked", "bold")
        for part in unchecked:
            yield from hanging(Text("– ", "yellow"), [Text(printable(part))], console, width)
    if advice := list(_advice(check, everything, len(judged) - len(detailed))):
        yield Text()
    for sentence in advice:
        yield from Text(sentence, "dim").wrap(console, width)


def _has_news(table: TableCheck, found: list[Judgement]) -> bool:
    has_faults = table.findings or table.malformed.count or check_words.sparse_columns(table)
    return bool(has_faults or any(outcome.status != "passed" for outcome in found))


def _verdict(check: Check, found: list[Judgement], console: Console, width: int) -> Iterator[Text]:
    parts = [counted(len(check.tables), "table") if len(check.tables) != 1 else ""]
    if len(check.tables) == 1 and (score := check.tables[0].score) is not None:
        parts.append(f"Score {check_words.score(score)}")
    parts.append(check_words.findings_summary(check.tables))
    if any(table.sample for table in check.tables):
        parts.append("sampled")
    if any(table.narrowing for table in check.tables):
        parts.append("filtered")
    word = Text()
    if not check.passed:
        word.append("× Failed  ", "bold red")
    elif found:  # With nothing that could fail, "passed" would promise too much.
        word.append("✓ Passed  ", "bold green")
    yield from hanging(
        word,
        [Text(" · ".join(filter(None, parts)), "bold"), Text(check_words.whole_verdict(check, found))],
        console,
        width,
    )


def _overview(judged: list[tuple[TableCheck, list[Judgement]]], width: int) -> Iterator[Text]:
    listed = judged[:_TABLES_LISTED]
    names = [visible(table.name) for table, _ in listed]
    name_width = min(max(map(cell_len, ["Table", *names])), _NAME_WIDTH)
    rows_width = max(len(text) for text in ["Rows", *(f"{table.rows:,}" for table, _ in listed)])

    def cells(name: str, rows: str, score: str, findings: str, result: str) -> str:
        searched = f"{score:>5}  {findings:>8}  " if any(table.is_searched for table, _ in listed) else ""
        return f"{fit(name, name_width)}  {rows:>{rows_width}}  {searched}{result}"

    yield Text()
    yield Text(f"  {cells('Table', 'Rows', 'Score', 'Findings', '')}", "bold")
    yield Text("─" * width, "dim")
    for name, (table, found) in zip(names, listed, strict=True):
        score, findings = check_words.score(table.score), len(table.findings) if table.is_searched else "–"
        sign = _SIGNS[gravest_first(found)[0].status] if found else "  "
        yield Text.assemble(sign, cells(name, f"{table.rows:,}", score, str(findings), verdict(found)))
    if rest := len(judged) - len(listed):
        yield Text(f"  and {counted(rest, 'more table')}", "dim")


def _score(table: TableCheck, console: Console, width: int) -> Iterator[Text]:
    if table.score_parts and table.score != 100:
        parts = " · ".join(f"{label} {figure}" for label, figure in check_words.score_parts(table))
        yield from Text(parts).wrap(console, width)
    if sparse := check_words.sparse_columns(table):
        yield from Text(cut(f"Empty cells lower the score: {sparse}", 3 * width)).wrap(console, width)


def _outcomes(found: list[Judgement], most: int, alone: bool, console: Console, width: int) -> Iterator[Text]:
    """What passed gets a line only where there is a figure to report."""
    notable = [
        outcome
        for outcome in found
        if outcome.status != "passed" or (alone and (outcome.group == "metric" or outcome.count))
    ]
    shown = notable[:most]
    if shown:
        yield Text()
    name_width = min(max((cell_len(visible(outcome.name)) for outcome in shown), default=0), width // 3)
    for outcome in shown:
        lead = Text.assemble(_SIGNS[outcome.status], (fit(visible(outcome.name), name_width), "bold"), "  ")
        seen = Text(cut(outcome.seen, 3 * width))
        if rows := _where(outcome, _RUNS_OF_ROWS, width - lead.cell_len):
            seen.append(f": {rows}")
        values = some_of((Text(cut(visible(value), _VALUE_WIDTH), "cyan") for value in outcome.values), width * 2 // 3)
        is_plain = (
            outcome.group in ("drift", "layout")
            or outcome.asked == visible(outcome.name) == fit(outcome.asked, name_width).rstrip()
        )
        asked = Text("" if is_plain else cut(f"expected: {outcome.asked}", 2 * width), "dim")
        owner = Text(cut(f"owner: {printable(outcome.owner)}", width) if outcome.owner else "", "dim")
        yield from hanging(lead, [seen, Text(cut(outcome.note, 3 * width)), values, asked, owner], console, width)
    if rest := sum(outcome.status != "passed" for outcome in notable[most:]):
        yield Text(f"  and {rest:,} more that did not pass", "dim")


def _where(listed: Finding | Judgement, most: int, room: int) -> str:
    """Names as many rows as there is room for, and at least one."""
    phrases = [check_words.where(listed, count) for count in range(most, 0, -1)]
    return next((phrase for phrase in phrases if cell_len(phrase) <= room), phrases[-1])


def _findings(table: TableCheck, most: int, console: Console, width: int) -> Iterator[Text]:
    shown = table.findings[:most]
    if not shown:
        return
    name_width = min(max(cell_len(visible(check_words.place(finding))) for finding in shown), _NAME_WIDTH, width // 4)
    yield Text()
    yield Text("Findings", "bold")
    yield Text("─" * width, "dim")
    for findings in check_words.by_column(shown).values():
        lead = Text.assemble((fit(visible(check_words.place(findings[0])), name_width), "bold"), "  ")
        paragraphs = [line for finding in findings for line in _finding(finding, width - lead.cell_len)]
        yield from hanging(lead, paragraphs, console, width)
    if rest := len(table.findings) - len(shown):
        yield Text(f"and {counted(rest, 'more finding')}, which -o report.html lists", "dim")


def _finding(finding: Finding, room: int) -> Iterator[Text]:
    yield Text.assemble((check_words.extent(finding), "yellow"), "  ", cut(printable(finding.message), 3 * room))
    rows = Text(_where(finding, _RUNS_OF_ROWS - 2, room // 2), "dim")
    examples = (change(each.value, each.suggestion, _VALUE_WIDTH) for each in check_words.telling_examples(finding))
    shown = some_of(examples, room - rows.cell_len - 4)
    yield Text.assemble("  ", shown, "  " if shown else "", rows)


def _advice(check: Check, found: list[Judgement], tables_left_out: int) -> Iterator[str]:
    if tables_left_out:
        yield f"-o report.html has the details of {counted(tables_left_out, 'more table')}."
    yield from check_words.where_tested(check)
    if any(map(check_words.sparse_columns, check.tables)):
        yield "If a column may be empty, list it under `optional` in a rules file."
    findings = [finding for table in check.tables for finding in table.findings]
    if any(each.count and each.status != "passed" and not each.is_query for each in found):
        yield "--bad-rows FILE writes every row that broke a rule."
    if findings:
        can_fix = any(example.suggestion for finding in findings for example in finding.examples)
        yield "--cells FILE lists every flagged cell." + (
            " `assay fix` applies the safe suggestions." if can_fix else ""
        )
