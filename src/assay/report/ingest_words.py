"""What a table group's run did, as words and rows that the terminal, the report and the console all show."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from assay.ingest.model import Breach, IngestResult, TableRun, TableVerdict, Verification
from assay.phrases import counted
from assay.quality.key_words import key_list

_Row = dict[str, object]
_DIFFERENCES = {
    "missing": "missing from the copy",
    "extra": "only in the copy",
    "changed": "changed",
    "repeated": "repeated in the source",
}
_COUNTS = ("read", "captured", "inserted", "updated", "deleted", "expired", "exported")
_SECONDS = {"d": 86_400, "h": 3_600, "min": 60}


class Count(int):
    """A number that is shown with its thousands grouped, and is aligned as a number."""

    def __str__(self) -> str:
        return f"{int(self):,}"


@dataclass(frozen=True)
class IngestSummary:
    title: str
    verdict: str
    is_trouble: bool = False
    figures: dict[str, str] = field(default_factory=dict)
    """The headline figures, by label. The first is the outcome."""
    errors: dict[str, str] = field(default_factory=dict)
    """Why each table was stopped or could not be compared, by name."""
    listings: dict[str, list[_Row]] = field(default_factory=dict)
    """The tables to show, by heading. None of them is empty."""
    draft: str | None = None
    """The text of a suggested group file."""


def summary(action: str, result: dict[str, Any]) -> IngestSummary:
    """Sums up the stored result of a run whose action is "run", "rollback", "verify" or "suggest"."""
    if action == "suggest":
        advice = "Read it over, and store it with `assay ingest add`."
        return IngestSummary("Suggested table group", advice, draft=result["text"])
    if action == "verify":
        from pydantic import TypeAdapter  # slow to import, and a cycle as a command does without it

        return _of_verification(TypeAdapter(Verification).validate_python(result))
    title = "Rollback" if action == "rollback" else "Ingestion"
    tables = [TableRun(**each) for each in result["tables"]]
    breaches = [Breach(**each) for each in result["breaches"]]
    run = IngestResult(result["group"], result["steps"], tables, result["switch"], breaches, result["error"])
    run.unpublished = result.get("unpublished", [])
    return _of_run(title, run, result["standing"]["rows"] or 0, result["standing"]["waiting_rows"])


def columns(rows: list[_Row]) -> dict[str, bool]:
    """Returns the columns of a listing that have any value, and whether each holds counts."""
    cells = {name: [row[name] for row in rows if row[name] is not None] for name in rows[0]}
    return {name: isinstance(values[0], Count) for name, values in cells.items() if values}


def count(value: int | None) -> Count | None:
    return None if value is None else Count(value)


def age(seconds: float | None) -> str | None:
    """Returns an age such as "90 min" or "3 h", in the largest unit that it has at least two of."""
    if seconds is None:
        return None
    for unit, length in _SECONDS.items():
        if seconds >= 2 * length:
            return f"{int(seconds // length):,} {unit}"
    return f"{max(int(seconds), 0)} s"


def size(byte_count: int) -> str:
    for power, unit in ((4, "TB"), (3, "GB"), (2, "MB"), (1, "KB")):
        if byte_count >= 1024**power:
            return f"{byte_count / 1024**power:,.1f} {unit}"
    return counted(byte_count, "byte")


def _of_run(title: str, run: IngestResult, published_rows: int, waiting_rows: int) -> IngestSummary:
    figures = {"Status": "failed" if run.error else "succeeded"}
    if run.steps:
        figures["Steps"] = ", ".join(run.steps)
    figures["Published rows"] = f"{published_rows:,}"
    listings = {
        "Tables": _without_zeros([_run_row(table, is_refused=bool(run.breaches)) for table in run.tables]),
        "Broken rules": [{"table": each.table, "rule": each.rule, "detail": each.detail} for each in run.breaches],
    }
    verdict = _run_verdict(run, waiting_rows)
    return _summary(title, verdict, run.tables, figures, listings, is_trouble=bool(run.error))


def _of_verification(verification: Verification) -> IngestSummary:
    tables = verification.tables
    agreements = {table.agreement for table in tables}
    figures = {
        "Verdict": next((word for word in ("differs", "keeps more") if word in agreements), "agrees"),
        "Source rows": f"{sum(table.source_rows for table in tables):,}",
        "Copied rows": f"{sum(table.copy_rows for table in tables):,}",
    }
    listings = {"Tables": _without_zeros(list(map(_verdict_row, tables))), "Differences": list(_differing(tables))}
    verdict = _verification_verdict(verification)
    return _summary("Verification", verdict, tables, figures, listings, is_trouble=not verification.passed)


def _summary(
    title: str,
    verdict: str,
    tables: Sequence[TableRun | TableVerdict],
    figures: dict[str, str],
    listings: dict[str, Any],
    *,
    is_trouble: bool,
) -> IngestSummary:
    errors = {table.name: table.error for table in tables if table.error}
    listings["Notes"] = [{"table": table.name, "note": note} for table in tables for note in table.notes]
    filled = {heading: rows for heading, rows in listings.items() if rows}
    return IngestSummary(title, verdict, is_trouble, figures, errors, filled)


def _run_verdict(run: IngestResult, waiting_rows: int) -> str:
    if switched := sum(table.is_switched for table in run.tables):
        done = f"Switch {run.switch} published {counted(switched, 'table')}."
    elif run.steps == ["export"]:
        done = f"Exported {counted(sum(table.exported for table in run.tables), 'row')}."
    else:
        done = "Readers see nothing new."
    if waiting_rows:
        return f"{done} Waiting for a merge: {counted(waiting_rows, 'row')}."
    if run.unpublished:
        return f"{done} Not published yet: changes to {counted(len(run.unpublished), 'table')}."
    return done


def _verification_verdict(verification: Verification) -> str:
    tables = verification.tables
    total = counted(len(tables), "table")
    if verification.passed:
        if keeping := sum(table.agreement == "keeps more" for table in tables):
            return f"The copy lacks nothing. In {counted(keeping, 'table')}, it keeps rows that have left the source."
        return f"The copy agrees with its source, in {total}."
    sentences = []
    if unknown := sum(bool(table.error) for table in tables):
        sentences.append(f"{unknown:,} of {total} could not be compared.")
    if differing := sum(not table.passed and not table.error for table in tables):
        sentences.append(
            f"{differing:,} of {total} did not agree. If the source has changed since the last switch, run the group "
            "and verify again. `--step recrawl-data` loads a table anew."
        )
    return " ".join(sentences)


def _run_row(table: TableRun, *, is_refused: bool) -> _Row:
    state = None
    if table.error:
        state = "stopped"
    elif table.is_switched:
        state = "switched"
    elif is_refused and (table.inserted or table.updated or table.deleted):
        state = "held back"
    counts = {name: Count(getattr(table, name)) for name in _COUNTS}
    return {"table": table.name, **counts, "published": count(table.rows), "state": state}


def _verdict_row(table: TableVerdict) -> _Row:
    return {
        "table": table.name,
        "source": None if table.error else Count(table.source_rows),
        "copy": None if table.error else Count(table.copy_rows),
        **{kind: Count(getattr(table, kind).count) for kind in _DIFFERENCES},
        "expired": Count(table.expired),
        "verdict": "not compared" if table.error else table.agreement,
    }


def _without_zeros(rows: list[_Row]) -> list[_Row]:
    """Leaves out the columns of counts that are 0 in every row."""
    idle = [name for name in (*_COUNTS, *_DIFFERENCES) if not any(row.get(name) for row in rows)]
    return [{name: value for name, value in row.items() if name not in idle} for row in rows]


def _differing(tables: list[TableVerdict]) -> Iterator[_Row]:
    for table in tables:
        for kind, words in _DIFFERENCES.items():
            difference = getattr(table, kind)
            if difference.keys:
                yield {
                    "table": table.name,
                    "what": words,
                    "keys": key_list(difference.keys, difference.count, len(difference.keys)),
                }
