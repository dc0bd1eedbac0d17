"""A rules file once it is loaded, and its share for each table."""

import contextlib
import difflib
import fnmatch
import functools
import hashlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa

from assay.documents import Document, read_document
from assay.engine import Engine
from assay.errors import AssayError, unknown_name
from assay.progress import silent
from assay.quality.model import RulesFile
from assay.quality.rules.base import Rule
from assay.quality.rules.cell_rules import Check
from assay.quality.rules.file import Dismissal, RulesDocument, Section
from assay.quality.rules.key_rules import Parent, References
from assay.quality.rules.parents import columns_in_file
from assay.quality.rules.plan import plan
from assay.quality.rules.scope import Scope
from assay.quality.rules.table_rules import Columns, Metric
from assay.quality.rules.views import UnknownColumnError, Views
from assay.sources import Loaded, ReadContext, ReadOptions
from assay.sources.model import ReadLog


@dataclass(frozen=True)
class TableRules:
    table: str
    document: Document
    rules: list[Rule]
    metrics: list[Metric]
    dismissed: list[Dismissal]
    shared: list[Dismissal]
    """Those that are also meant for other tables, so may name a column that this one lacks."""

    def __bool__(self) -> bool:
        return bool(self.rules or self.metrics)

    @property
    def entries(self) -> list[Rule | Metric]:
        return [*self.rules, *self.metrics]

    def validate(self, schema: pa.Schema) -> None:
        """Refuses all that can be refused before a row is read, by planning the rules on a table with no rows."""
        for each in self.dismissed:
            if each.column and each.column not in schema.names and each not in self.shared:
                raise self.document.error(
                    each.line, unknown_name("column", each.column, schema.names, where=self.table)
                )
        with Engine() as engine:
            loaded = Loaded(self.table, "", engine.store(schema, []), ReadLog(), None)
            views = Views(loaded, context := ReadContext(engine, ReadOptions(), silent))
            parent_of = functools.cache(
                functools.partial(columns_in_file, folder=self.document.path.parent, context=context)
            )
            for entry in self.entries:
                with self.blaming(entry):
                    try:
                        for to in _parents_in(entry):
                            if to.source is not None and (parent := parent_of(to.source, to.table)):
                                Scope(parent).name_columns(to.column)
                        plan(entry, Scope(views))
                    except UnknownColumnError as error:
                        if not self.expects(error.name):
                            raise

    def expects(self, column: str) -> bool:
        """Where a `columns` rule lists a column, its absence is the data's fault, and no slip in the rules."""
        listed = (name for rule in self.rules if isinstance(rule, Columns) for name in rule.columns)
        return column.casefold() in map(str.casefold, listed)

    @contextlib.contextmanager
    def blaming(self, entry: Rule | Metric) -> Iterator[None]:
        try:
            yield
        except AssayError as error:
            raise self.document.error(entry.line, error, entry.title) from None


def _parents_in(entry: Rule | Metric) -> list[Parent]:
    if isinstance(entry, Check):
        return [lookup.references for lookup in entry.lookups.values()]
    return [entry.references] if isinstance(entry, References) else []


class RuleSet:
    def __init__(self, document: Document, content: RulesDocument, not_checked: list[str], is_contract: bool) -> None:
        self._document, self._content = document, content
        self._tables: Mapping[str, Section] = content.tables
        self._is_contract = is_contract
        self._has_other_tables = False
        self.file = RulesFile(document.path.name, hashlib.sha256(document.content).hexdigest(), not_checked)
        for section in (None, *self._tables.values()):
            self._refuse_repeated_names([content, section] if section else [content])

    @property
    def document(self) -> Document:
        return self._document

    @property
    def content(self) -> RulesDocument:
        return self._content

    def check_tables(self, names: Sequence[str], picked: Sequence[str] = ()) -> None:
        """Refuses an entry under `tables` that no table answers to. `picked` holds the patterns of `--table`."""
        self._has_other_tables = len(names) > 1 or bool(picked)
        if self._is_contract and len(self._tables) == 1 and len(names) == 1:
            self._tables = dict(zip(names, self._tables.values(), strict=True))
        without_rules = [name for name in names if not any(_is_for(key, name) for key in self._tables)]
        for key, section in self._tables.items():
            if any(_is_for(key, name) for name in names):
                continue
            is_misspelt = difflib.get_close_matches(key.casefold(), [name.casefold() for name in without_rules], 1, 0.8)
            if not picked or is_misspelt or any(_is_for(pattern, key) for pattern in picked):
                message = f"{unknown_name('table', key, names)} To check only some tables, name them with --table."
                raise self._document.error(section.line, message)
        if not any(rules or rules.dismissed for rules in map(self.for_table, names)):
            raise AssayError(
                f"{self._document.path} has no rule for {', '.join(names[:5])}, so it would check nothing."
            )

    def for_table(self, name: str) -> TableRules:
        sections = [self._content, *(section for key, section in self._tables.items() if _is_for(key, name))]
        return TableRules(
            name,
            self._document,
            rules=[rule for section in sections for rule in section.rules],
            metrics=[metric for section in sections for metric in section.metrics],
            dismissed=[entry for section in sections for entry in section.dismiss],
            shared=self._content.dismiss if self._has_other_tables else [],
        )

    def _refuse_repeated_names(self, sections: list[Section]) -> None:
        for part in ("rules", "metrics"):
            lines: dict[str, int] = {}
            for entry in (entry for section in sections for entry in getattr(section, part) if entry.name):
                if entry.name in lines:
                    message = f"That name is already taken, on line {lines[entry.name]}. Choose another."
                    raise self._document.error(entry.line, message, entry.name)
                lines[entry.name] = entry.line


def _is_for(pattern: str, name: str) -> bool:
    return pattern.casefold() == name.casefold() or fnmatch.fnmatchcase(name.casefold(), pattern.casefold())


def load_rules(path: Path) -> RuleSet:
    """Assay's own YAML, or an Open Data Contract Standard file."""
    return rules_in(read_document(path))


def rules_in(document: Document) -> RuleSet:
    if isinstance(document.root, dict) and document.root.keys() & {"apiVersion", "kind"}:
        from assay.quality.rules.contract import translate

        translated, not_checked = translate(document)
        return RuleSet(document, translated.as_model(RulesDocument), not_checked, is_contract=True)
    return RuleSet(document, document.as_model(RulesDocument), [], is_contract=False)
