"""Takes whole rows and old secrets out of what a viewer is given. It works on reading, to cover every stored run."""

from dataclasses import is_dataclass, replace
from typing import Any

from assay.values.credentials import without_secrets
from assay.workspace.runs.model import LogLine
from assay.workspace.runs.stored_secrets import without_stored_secrets
from assay.workspace.tables.model import Verdict

_MESSAGES = ("error", "failure", "detail")
"""The fields in which an earlier release may have quoted a secret, as it did when a key of passwords repeated."""


def shown_to_viewer(answer: Any) -> Any:
    """Filters the answer of any operation. Single values stay, such as a column's commonest or a finding's examples."""
    if isinstance(answer, list):
        return list(map(shown_to_viewer, answer))
    if isinstance(answer, dict):
        _empty_rows(answer)
        return without_stored_secrets(answer)
    return _with_masked_messages(answer)


def _with_masked_messages(part: Any) -> Any:
    if isinstance(part, list):
        return list(map(_with_masked_messages, part))
    if isinstance(part, Verdict):
        return replace(part, drift=without_stored_secrets(part.drift))
    if not is_dataclass(part) or isinstance(part, type):
        return part
    fields = {name: _with_masked_messages(value) for name, value in vars(part).items()}
    for name in ("text",) if isinstance(part, LogLine) else _MESSAGES:
        if isinstance(message := fields.get(name), str):
            fields[name] = without_secrets(message)
    return replace(part, **fields)


def _empty_rows(result: dict[str, Any]) -> None:
    """Empties the rows in a run's result, a step's report, or one table's part of either. Every key stays."""
    if "marked_rows" in result:
        result.update(marked_rows=[], marked_columns=[])
        _empty_keys(result)
    if "changed_rows" in result:
        result.update(changed_rows=[], rows_only_left=[], rows_only_right=[])
    if "doubtful" in result:
        _empty_match(result)
    # A key of several columns may be all of a row.
    keys = [*result.get("near_keys", ()), *result.get("declared_keys", ())]
    offenders = [key[flaw] for key in keys for flaw in ("repeated", "missing")]
    for each in [*offenders, *(link["orphans"] for link in result.get("foreign_keys", ()))]:
        each.update(examples=[values for values in each["examples"] if len(values) == 1], keys=[])
    if "copy_checksum" in result:
        for each in (result[difference] for difference in ("missing", "extra", "changed", "repeated")):
            each["keys"] = [values for values in each["keys"] if len(values) == 1]
    for part in [*result.get("tables", ()), *(step["report"] for step in result.get("results", ()))]:
        if isinstance(part, dict):
            _empty_rows(part)


def _empty_keys(check: dict[str, Any]) -> None:
    """A key beside a finding's value tells whose that value is, and a key of several columns may be all of a row."""
    for rule in check.get("rules", ()):
        keys = () if rule.get("kind") == "query" else rule.get("failing_keys", ())  # A query may join a row's cells.
        rule["failing_keys"] = [key for key in keys if len(key) == 1]
    for finding in check.get("findings", ()):
        finding.update(keys=[], examples=[{**each, "key": None} for each in finding["examples"]])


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
