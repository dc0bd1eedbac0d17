"""A task's rules files, as they apply to a project's tables."""

import contextlib
import dataclasses
import hashlib
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa

from assay.errors import AssayError, unknown_name
from assay.quality.model import RulesFile
from assay.quality.rules.base import Rule
from assay.quality.rules.file import Section
from assay.quality.rules.rule_set import RuleSet, TableRules, load_rules
from assay.quality.rules.table_rules import Metric
from assay.sources import Found
from assay.sources.names import table_name
from assay.workspace.model import TableRef
from assay.workspace.table_names import Names, full_name, names_in_source
from assay.workspace.task_tables import TaskTable


@dataclass(frozen=True)
class _Joined(TableRules):
    """One table's share of several files. A fault is blamed on the file that holds it."""

    shares: Sequence[TableRules]

    def validate(self, schema: pa.Schema) -> None:
        for share in self.shares:
            share.validate(schema)

    def blaming(self, entry: Rule | Metric) -> contextlib.AbstractContextManager[None]:  # type: ignore[override]
        owners = (share for share in self.shares if any(each is entry for each in share.entries))
        return next(owners, self.shares[0]).blaming(entry)


class TaskRules:
    def __init__(self, files: Mapping[str, Path], tables: Sequence[TaskTable]) -> None:
        self._sets, self._tables = [load_rules(path) for path in files.values()], tables
        self._names = _index(tables)
        self._sections: dict[tuple[RuleSet, TaskTable], list[Section]] = defaultdict(list)
        for each in self._sets:
            for key, section in each.content.tables.items():
                for table in self._names.matching(key):
                    self._sections[each, table].append(section)
        digests = [each.file.sha256 for each in self._sets]
        digest = digests[0] if len(digests) == 1 else hashlib.sha256("".join(digests).encode()).hexdigest()
        self.file = RulesFile(", ".join(files), digest, [part for each in self._sets for part in each.file.not_checked])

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
        shares = [self._share(each, table) for each in self._sets]
        for part in ("rules", "metrics"):
            taken: dict[str, TableRules] = {}
            for share in shares:
                for entry in getattr(share, part):
                    if entry.name and (first := taken.setdefault(entry.name, share)) is not share:
                        message = f"That name is already taken, in {first.document.path.name}. Choose another."
                        raise share.document.error(entry.line, message, entry.name)
        parts = ("rules", "metrics", "dismissed", "shared")
        joined = {part: [each for share in shares for each in getattr(share, part)] for part in parts}
        return _Joined(table.name, shares[0].document, **joined, shares=shares)

    def parents(self, source: str) -> list[Found]:
        """What `references` may name, under each of its names. The tables of the child's own source come first."""
        return [
            dataclasses.replace(table.found, name=name, alias=f"{table.ref.source}.{name}")
            for table in sorted(self._tables, key=lambda table: table.ref.source != source)
            for name in (*_names(table.ref, table.part), *filter(None, [table.found.alias]))
        ]

    def _share(self, rule_set: RuleSet, table: TaskTable) -> TableRules:
        sections = [rule_set.content, *self._sections.get((rule_set, table), ())]
        return TableRules(
            table.name,
            rule_set.document,
            rules=[rule for section in sections for rule in section.rules],
            metrics=[metric for section in sections for metric in section.metrics],
            dismissed=[entry for section in sections for entry in section.dismiss],
            shared=rule_set.content.dismiss,
        )


def _names(ref: TableRef, part: str | None) -> list[str]:
    """Also as `assay check` names a file in a subfolder."""
    is_nested = part is None and "/" in ref.table
    return [*names_in_source(ref, part), *([table_name(Path(ref.table))] if is_nested else [])]


def _index(tables: Sequence[TaskTable]) -> Names[TaskTable]:
    return Names({table: (table.ref.source, _names(table.ref, table.part)) for table in tables})
