"""Takes whole rows out of what a viewer is given. It happens on reading, so it covers the runs of any release."""

from typing import Any


def without_rows(answer: Any) -> Any:
    """For the answer of any operation. Single values stay: a column's commonest, or a finding's examples."""
    if isinstance(answer, list):
        return list(map(without_rows, answer))
    if not isinstance(answer, dict):
        return answer
    from assay.workspace.stored_secrets import without_stored_secrets

    _empty_rows(answer)
    return without_stored_secrets(answer)


def _empty_rows(result: dict[str, Any]) -> None:
    """In a run's result, a step's report, or one table's part of either. Every key stays."""
    if "marked_rows" in result:
        result.update(marked_rows=[], marked_columns=[])
    if "doubtful" in result:
        _empty_match(result)
    # A key of several columns may be all of a row.
    offenders = [key[flaw] for key in result.get("near_keys", ()) for flaw in ("repeated", "missing")]
    for each in [*offenders, *(link["orphans"] for link in result.get("foreign_keys", ()))]:
        each["examples"] = [values for values in each["examples"] if len(values) == 1]
    if "copy_checksum" in result:
        for each in (result[difference] for difference in ("missing", "extra", "changed", "repeated")):
            each["keys"] = [values for values in each["keys"] if len(values) == 1]
    for part in [*result.get("tables", ()), *(step["report"] for step in result.get("results", ()))]:
        if isinstance(part, dict):
            _empty_rows(part)


def _empty_match(match: dict[str, Any]) -> None:
    match["values_shown"] = False
    for member in (member for cluster in match["largest"] for member in cluster["members"]):
        member["values"] = [None] * len(member["values"])
    for pair in [
        *(cluster["weakest"] for cluster in match["largest"]),
        *match["doubtful"]["pairs"],
        *match["explained"],
    ]:
        for field in pair["evidence"]["fields"]:
            field.update(left=None, right=None)
