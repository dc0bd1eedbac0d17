"""The rules that a task tests: each table's own and its project's, or else those that came with the task."""

import dataclasses
import functools
import itertools
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from assay.documents import parse_document
from assay.errors import unknown_name
from assay.quality.check import rules_of
from assay.quality.model import OWN_RULES
from assay.quality.rules.rule_set import RuleSet
from assay.quality.rules.rules_of_table import TableRules
from assay.sources import Found
from assay.sources.databases.source_table import with_schema
from assay.sources.names import table_name
from assay.workspace.tables.entries import RulesOrigin, own_origin
from assay.workspace.tables.model import TableRef
from assay.workspace.tables.names import Names, full_name, names_in_source
from assay.workspace.tables.task_options import GIVEN_RULES
from assay.workspace.tables.task_tables import TaskTable


class TaskRules:
    def __init__(
        self, tables: Sequence[TaskTable], project: str | None, files: Mapping[str, str], given: str | None = None
    ) -> None:
        """`files` holds the text of the project's rules files. `given` takes the place of all stored rules."""
        self._tables = tables
        self._names = _index(tables)
        self._parents: dict[str, list[Found]] = {}
        self._is_given = given is not None
        self._sets: list[RuleSet] = []
        self._origins: dict[str | None, RulesOrigin] = {}
        if given is not None:
            self._sets.append(RuleSet(parse_document(given.encode(), Path(GIVEN_RULES))))
            self._origins[None] = RulesOrigin(project)
        for name, text in files.items():
            origin = f"project:{name}"
            self._sets.append(RuleSet(parse_document(text.encode(), Path(name)), origin=origin, is_stored=True))
            self._origins[origin] = RulesOrigin(project, file=name, text=text)
        with_schemas = {table.name: with_schema(table.found) for table in tables}
        self._shared = [each.for_registered(with_schemas, self._names.matching) for each in self._sets if tables]

    def for_table(self, table: TaskTable) -> list[TableRules]:
        shared = [each[table.name] for each in self._shared]
        return shared if self._is_given else rules_of(table.found, shared)

    def origins(self, table: TaskTable) -> dict[str | None, RulesOrigin]:
        """Says where the table's rules are kept, for each `origin` that their results may have."""
        return self._origins if self._is_given else {OWN_RULES: own_origin(table.found.registered), **self._origins}

    def siblings(self, table: TaskTable) -> list[Found]:
        """Lists the tables that its `references` rules may name: those of its own file or database come first."""
        source = table.ref.source
        if source not in self._parents:
            self._parents[source] = [
                dataclasses.replace(each.found, name=name, alias=f"{each.ref.source}.{name}")
                for each in sorted(self._tables, key=lambda each: each.ref.source != source)
                for name in (*_names(each.ref, each.part), each.found.alias)
                if name
            ]
        return [*table.neighbours, *self._parents[source]]

    def refuse_strays(self, others: Sequence[TableRef], look_inside: Callable[[], Sequence[TaskTable]]) -> None:
        """Refuses an entry under `tables` that is for no table of the project.

        `others` are the project's tables that the task leaves out. They are opened only if their names do not do.
        """
        names = Names({ref: (ref.source, _names(ref, None)) for ref in others})
        inside = functools.cache(look_inside)
        names_inside = functools.cache(lambda: _index(inside()))

        def is_near(key: str) -> bool:
            return bool(self._names.matching(key) or names.matching(key))

        def is_known(key: str) -> bool:
            return is_near(key) or bool(names_inside().matching(key))

        for parsed in (parsed for rule_set in self._sets for parsed in rule_set.parts):
            sections = parsed.content.tables
            # A partial file needs only one of its tables, and the result names the others.
            tests = (is_near, is_known) if parsed.content.partial else ()
            if any(test(name) for test in tests for key in sections for name in _in_any_schema(key)):
                continue
            for key in itertools.filterfalse(is_known, sections):
                known = [*(table.name for table in (*self._tables, *inside())), *map(full_name, others)]
                message = unknown_name("table", key, dict.fromkeys(known), where="the project")
                raise parsed.document.error(sections[key].line, message)


def _in_any_schema(key: str) -> list[str]:
    return [key, f"*.{key}", key.rpartition(".")[2]]


def _names(ref: TableRef, part: str | None) -> list[str]:
    """Lists the names that a table answers to. A file in a subfolder also has the one that `assay check` gives it."""
    names = names_in_source(ref, part)
    if part is None and "/" in ref.table:
        names.append(table_name(Path(ref.table)))
    return names


def _index(tables: Sequence[TaskTable]) -> Names[str]:
    return Names({table.name: (table.ref.source, _names(table.ref, table.part)) for table in tables})
