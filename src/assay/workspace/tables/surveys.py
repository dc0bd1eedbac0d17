"""All that the console shows of a table, from one reading: its profile, findings, rules and drift."""

from collections.abc import Sequence
from typing import Any

from assay.profiling.model import ProfileOptions, TableProfile
from assay.profiling.table import profile_table, study_columns
from assay.quality.baseline import BaselineTable
from assay.quality.check import CheckOptions, check_table
from assay.quality.model import TableCheck
from assay.sources import Found, ReadContext, load
from assay.workspace.tables.rule_views import rules_for
from assay.workspace.tables.task_tables import TaskTable


def survey(
    table: TaskTable, given: dict[str, Any], siblings: Sequence[Found], context: ReadContext
) -> tuple[TableProfile, TableCheck]:
    """`given` has the `rules` and the `baselines`, by part."""
    rules = rules_for(table.found, given["rules"].get(table.part or "", ""))
    earlier = given["baselines"].get(table.part or "")
    loaded, options = load(table.found, context, None if rules is None else rules.validate), ProfileOptions()
    loaded.table.counts = {}
    profile = profile_table(loaded, context, options, study_columns(loaded, context, options, loaded.table.names))
    baseline = BaselineTable.model_validate(earlier) if earlier else None
    return profile, check_table(loaded, context, CheckOptions(), rules, baseline, siblings=siblings).result
