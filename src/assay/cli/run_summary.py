"""What a stored result comes to, in a few tables."""

from collections.abc import Iterator
from typing import Any

from assay.cli.stored import print_table, print_text

_Row = dict[str, object]


def print_result(result: dict[str, Any]) -> None:
    if "group" in result:
        _print_ingestion(result)
        return
    steps: list[_Row] = [{"step": each["step"], "result": each["summary"]} for each in result.get("results", ())]
    _print(steps or list(map(_table_row, result.get("tables", ()))))
    if "foreign_keys" in result:
        _print(list(_links(result)))
        if not result["foreign_keys"]:
            print("\nNo links between the tables were found.")
    elif "rules_file" in result:
        _print_verdict(result)


def _print(rows: list[_Row]) -> None:
    if rows:
        print()
        print_table(rows)


def _print_ingestion(result: dict[str, Any]) -> None:
    from assay.report import ingest_words

    for _, rows in ingest_words.listings(result):
        _print(rows)
    print()
    print_text(result.get("text") or ingest_words.verdict(result))


def _table_row(table: dict[str, Any]) -> _Row:
    return {
        "table": table["name"],
        "rows": table["rows"],
        "read": "a sample" if table["sample"] else None,
        "score": table.get("score"),
        "findings": len(table["findings"]) if table.get("score") is not None else None,
        "keys": [" + ".join(key) for key in table.get("keys", ())],
        "nearly keys": [" + ".join(key["columns"]) for key in table.get("near_keys", ())],
    }


def _links(result: dict[str, Any]) -> Iterator[_Row]:
    import pydantic

    from assay.relations.model import ForeignKey
    from assay.report.keys_words import coverage, place

    for link in pydantic.TypeAdapter(list[ForeignKey]).validate_python(result["foreign_keys"]):
        yield {
            "foreign key": place(link.table, link.columns),
            "parent": place(link.references, link.to),
            "coverage": coverage(link),
            "orphans": link.orphans.count,
        }


def _print_verdict(result: dict[str, Any]) -> None:
    """What passed gets a line only where it has a figure to report."""
    import pydantic

    from assay.quality.model import Check
    from assay.report.outcomes import outcomes, verdict

    bare = [{**table, "columns": []} for table in result["tables"]]
    check = pydantic.TypeAdapter(Check).validate_python({**result, "tables": bare})
    judged = [(table.name, each) for table in check.tables for each in outcomes(check, table)]
    _print(
        [
            {"table": table, "test": each.name, "status": each.status, "seen": each.seen, "expected": each.asked}
            for table, each in judged
            if each.status != "passed" or each.group == "metric" or each.failed_rows
        ]
    )
    if judged:
        word = "Failed" if any(each.fails for _, each in judged) else "Passed" if check.passed else "Incomplete"
        print(f"\n{word}: {verdict([each for _, each in judged])}.")
