"""A task's rules files, as they apply to a project's tables."""

import dataclasses
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from assay.errors import AssayError, unknown_name
from assay.quality.rules.file import Section
from assay.quality.rules.rule_set import ParsedRules, Share, TableRules, load_rules
from assay.sources import Found
from assay.sources.names import table_name
from assay.workspace.tables.model import TableRef
from assay.workspace.tables.names import Names, full_name, names_in_source
from assay.workspace.tables.task_tables import TaskTable


class TaskRules:
    def __init__(self, files: Mapping[str, Path], tables: Sequence[TaskTable]) -> None:
        rule_set = load_rules(*files.values())
        self._sets, self._tables = rule_set.parts, tables
        self._names = _index(tables)
        self._sections: dict[tuple[ParsedRules, TaskTable], list[Section]] = defaultdict(list)
        for each in self._sets:
            for key, section in each.content.tables.items():
                for table in self._names.matching(key):
                    self._sections[each, table].append(section)
        self.file = dataclasses.replace(rule_set.file, name=", ".join(files))

    def refuse_strays(self, others: Sequence[TableRef], look_inside: Callable[[], Sequence[TaskTable]]) -> None:
        """Refuses an entry under `tables` that is for no table of the project, and rules that would check nothing.

        `others` are the project's tables that the task leaves out. They are opened only if their names do not do.
        """
        names = Names({ref: (ref.source, _names(ref, None)) for ref in others})
        inside = None
        for each in self._sets:
            for key, section in each.content.tables.items():
                if self._names.matching(key) or names.matching(key):
                    continue
                if not _index(inside := look_inside() if inside is None else inside).matching(key):
                    known = [*(table.name for table in (*self._tables, *inside)), *map(full_name, others)]
                    error = unknown_name("table", key, dict.fromkeys(known), where="the project")
                    raise each.document.error(section.line, error)
        if not any(rules or rules.dismissed for rules in map(self.for_table, self._tables)):
            raise AssayError(f"{self.file.name} has no rules for these tables, so the run would check nothing.")

    def for_table(self, table: TaskTable) -> TableRules:
        shares = [
            Share(each.document, [each.content, *self._sections.get((each, table), ())], each.content.dismiss)
            for each in self._sets
        ]
        return TableRules(table.name, shares)

    def parents(self, source: str) -> list[Found]:
        """What `references` may name, under each of its names. The tables of the child's own source come first."""
        return [
            dataclasses.replace(table.found, name=name, alias=f"{table.ref.source}.{name}")
            for table in sorted(self._tables, key=lambda table: table.ref.source != source)
            for name in (*_names(table.ref, table.part), *filter(None, [table.found.alias]))
        ]


def _names(ref: TableRef, part: str | None) -> list[str]:
    """Also as `assay check` names a file in a subfolder."""
    is_nested = part is None and "/" in ref.table
    return [*names_in_source(ref, part), *([table_name(Path(ref.table))] if is_nested else [])]


def _index(tables: Sequence[TaskTable]) -> Names[TaskTable]:
    return Names({table: (table.ref.source, _names(table.ref, table.part)) for table in tables})
