"""Rules files once they are loaded, and their share for each table."""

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
class Share:
    """What one rules file says of one table."""

    document: Document
    sections: Sequence[Section]
    shared: Sequence[Dismissal]
    """The dismissals that are also meant for other tables, and so may name a column that this one lacks."""


class TableRules:
    """What all rules files say of one table. A mistake is blamed on the file that holds it."""

    def __init__(self, table: str, shares: Sequence[Share]) -> None:
        self.table, self._shares = table, shares
        self.rules: list[Rule] = []
        self.metrics: list[Metric] = []
        self.dismissed: list[Dismissal] = []
        self._documents: dict[int, Document] = {}
        for share in shares:
            for section in share.sections:
                self.rules += section.rules
                self.metrics += section.metrics
                self.dismissed += section.dismiss
                self._documents |= dict.fromkeys(map(id, [*section.rules, *section.metrics]), share.document)
        self._refuse_names_in_two_files(self.rules)
        self._refuse_names_in_two_files(self.metrics)

    def _refuse_names_in_two_files(self, entries: Sequence[Rule | Metric]) -> None:
        taken: dict[str, Document] = {}
        for entry in entries:
            document = self._documents[id(entry)]
            if entry.name and (first := taken.setdefault(entry.name, document)) is not document:
                message = f"That name is already taken, in {first.path.name}. Choose another."
                raise document.error(entry.line, message, entry.name)

    def folder_of(self, entry: Rule | Metric) -> Path:
        """Where the entry's relative paths start."""
        return self._documents[id(entry)].path.parent

    def __bool__(self) -> bool:
        return bool(self.rules or self.metrics)

    @property
    def entries(self) -> list[Rule | Metric]:
        return [*self.rules, *self.metrics]

    def validate(self, schema: pa.Schema) -> None:
        """Refuses all that can be refused before a row is read, by planning the rules on a table with no rows."""
        for share in self._shares:
            for each in (each for section in share.sections for each in section.dismiss):
                if each.column and each.column not in schema.names and each not in share.shared:
                    mistake = unknown_name("column", each.column, schema.names, where=self.table)
                    raise share.document.error(each.line, mistake)
        with Engine() as engine:
            loaded = Loaded(self.table, "", engine.store(schema, []), ReadLog(), None)
            views = Views(loaded, context := ReadContext(engine, ReadOptions(), silent))
            parent_of = functools.cache(functools.partial(columns_in_file, context=context))
            for entry in self.entries:
                folder = self.folder_of(entry)
                with self.blaming(entry):
                    try:
                        for to in _parents_in(entry):
                            if to.source is not None and (parent := parent_of(to.source, to.table, folder)):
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
            raise self._documents[id(entry)].error(entry.line, error, entry.title) from None


def _parents_in(entry: Rule | Metric) -> list[Parent]:
    if isinstance(entry, Check):
        return [lookup.references for lookup in entry.lookups.values()]
    return [entry.references] if isinstance(entry, References) else []


class ParsedRules:
    """One rules file or data contract."""

    def __init__(self, document: Document) -> None:
        self.document, self.not_checked = document, list[str]()
        self._is_contract = isinstance(document.root, dict) and bool(document.root.keys() & {"apiVersion", "kind"})
        if self._is_contract:
            from assay.quality.rules.contract import translate

            document, self.not_checked = translate(document)
        self.content = document.as_model(RulesDocument)
        self._tables: Mapping[str, Section] = self.content.tables
        self._has_other_tables = False
        for section in (None, *self._tables.values()):
            self._refuse_repeated_names([self.content, section] if section else [self.content])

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
                raise self.document.error(section.line, message)

    def share_of(self, name: str) -> Share:
        sections = [self.content, *(section for key, section in self._tables.items() if _is_for(key, name))]
        return Share(self.document, sections, self.content.dismiss if self._has_other_tables else [])

    def _refuse_repeated_names(self, sections: list[Section]) -> None:
        for part in ("rules", "metrics"):
            lines: dict[str, int] = {}
            for entry in (entry for section in sections for entry in getattr(section, part) if entry.name):
                if entry.name in lines:
                    message = f"That name is already taken, on line {lines[entry.name]}. Choose another."
                    raise self.document.error(entry.line, message, entry.name)
                lines[entry.name] = entry.line


def _is_for(pattern: str, name: str) -> bool:
    return pattern.casefold() == name.casefold() or fnmatch.fnmatchcase(name.casefold(), pattern.casefold())


class RuleSet:
    """One or more rules files, which add up."""

    def __init__(self, *documents: Document) -> None:
        self.parts = [ParsedRules(document) for document in documents]
        digests = [hashlib.sha256(document.content).hexdigest() for document in documents]
        self.file = RulesFile(
            name=", ".join(document.path.name for document in documents),
            sha256=digests[0] if len(digests) == 1 else hashlib.sha256("".join(digests).encode()).hexdigest(),
            not_checked=[each for part in self.parts for each in part.not_checked],
        )

    def check_tables(self, names: Sequence[str], picked: Sequence[str] = ()) -> None:
        """Refuses rules for a table that is not there, or for none. `picked` holds the patterns of `--table`."""
        for part in self.parts:
            part.check_tables(names, picked)
        if not any(rules or rules.dismissed for rules in map(self.for_table, names)):
            files = ", ".join(str(part.document.path) for part in self.parts)
            raise AssayError(f"There is no rule for {', '.join(names[:5])} in {files}, so it would check nothing.")

    def for_table(self, name: str) -> TableRules:
        return TableRules(name, [part.share_of(name) for part in self.parts])


def load_rules(*paths: Path) -> RuleSet:
    """Each file is Assay's own YAML, or an Open Data Contract Standard file. One that is named twice counts once."""
    return RuleSet(*map(read_document, {path.resolve(): path for path in paths}.values()))
