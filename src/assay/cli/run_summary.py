"""Prints what a run's stored result comes to, in a few tables."""

from typing import TYPE_CHECKING, Any

from assay.cli.stored import print_table, print_text

if TYPE_CHECKING:
    from assay.workspace.runs.model import Run

_Row = dict[str, object]
_ROWS_NAMED = 3


def print_result(run: "Run", result: dict[str, Any]) -> None:
    match run.kind:
        case "job" | "hub":
            _print_steps(result)
        case "profile":
            _print_profile(result)
        case "check" | "rules":
            _print_check(result)
        case "keys":
            _print_keys(result)
        case "ingest":
            _print_ingestion(run.action, result)


def _print(rows: list[_Row]) -> None:
    if rows:
        print()
        print_table(rows)


def _print_steps(result: dict[str, Any]) -> None:
    from assay.runs import StepResult

    steps = [StepResult(**each) for each in result["results"]]
    _print([{"step": each.step, "result": each.summary} for each in steps])


def _print_ingestion(action: str, result: dict[str, Any]) -> None:
    from assay.report import ingest_words

    summary = ingest_words.summary(action, result)
    for rows in summary.listings.values():
        _print(rows)
    print()
    print_text(summary.draft or summary.verdict)


def _print_profile(result: dict[str, Any]) -> None:
    from assay.profiling.model import Profile
    from assay.workspace.runs.stored_results import restored

    _print(list(map(_table_row, restored(Profile, _without_columns(result)).tables)))


def _print_keys(result: dict[str, Any]) -> None:
    from assay.relations.model import Keys
    from assay.report.keys_words import coverage, place, standing
    from assay.workspace.runs.stored_results import restored

    found = restored(Keys, result)
    _print(
        [
            {
                **_table_row(table),
                "keys": [" + ".join(key) for key in table.all_keys],
                "nearly keys": [" + ".join(key.columns) for key in table.near_keys],
                "broken keys": [" + ".join(key.columns) for key in table.declared_keys if not key.holds] or None,
            }
            for table in found.tables
        ]
    )
    _print(
        [
            {
                "foreign key": place(link.table, link.columns),
                "parent": place(link.references, link.to),
                "coverage": coverage(link),
                "orphans": link.orphans.count,
                "standing": standing(found, link) or None,
            }
            for link in found.foreign_keys
        ]
    )
    if not found.foreign_keys:
        print("\nNo links between the tables were found.")


def _print_check(result: dict[str, Any]) -> None:
    """A test that passed gets a line only where it has a figure to report."""
    from assay.quality.model import Check
    from assay.report.check_words import not_checked, where, whole_verdict
    from assay.report.outcomes import outcomes
    from assay.workspace.runs.stored_results import restored

    check = restored(Check, _without_columns(result))
    _print(
        [
            {
                **_table_row(table),
                "score": table.score,
                "findings": len(table.findings) if table.is_searched else None,
            }
            for table in check.tables
        ]
    )
    judged = [(table.name, each) for table in check.tables for each in outcomes(check, table)]
    _print(
        [
            {
                "table": table,
                "test": each.name,
                "status": each.status,
                "seen": ": ".join(filter(None, [each.seen, where(each, _ROWS_NAMED)])),
                "expected": each.asked,
                "owner": each.owner,
            }
            for table, each in judged
            if each.status != "passed" or each.group == "metric" or each.count
        ]
    )
    _print([{"not checked": part} for part in not_checked(check)])
    if not judged:
        return
    word = "Passed" if check.passed else "Incomplete"
    if any(each.fails for _, each in judged):
        word = "Failed"
    print(f"\n{word}: {whole_verdict(check, [each for _, each in judged])}.")


def _table_row(table: Any) -> _Row:
    return {"table": table.name, "rows": table.rows, "read": "a sample" if table.sample else None}


def _without_columns(result: dict[str, Any]) -> dict[str, Any]:
    """Leaves out the columns' profiles, which are most of a result and are not printed."""
    return {**result, "tables": [{**table, "columns": []} for table in result["tables"]]}
