"""What all rules files say of one table."""

import contextlib
import functools
import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

import pyarrow as pa

from assay.documents import Document
from assay.engine import Engine
from assay.errors import AssayError, unknown_name
from assay.progress import silent
from assay.quality.findings import CellSelection
from assay.quality.model import OWN_RULES, RulesFile
from assay.quality.rules.base import Rule
from assay.quality.rules.cell_rules import RowCheck
from assay.quality.rules.file import FindingsEntry, RulesSection
from assay.quality.rules.imported.translation import TranslatedDocument
from assay.quality.rules.key_rules import Parent, References
from assay.quality.rules.parents import columns_in_file
from assay.quality.rules.plan import plan
from assay.quality.rules.queries import Query
from assay.quality.rules.scope import Scope
from assay.quality.rules.table_rules import ExpectedColumns, Metric
from assay.quality.rules.views import UnknownColumnError, Views
from assay.shortages import ShortageError
from assay.sources import Loaded, ReadContext, ReadOptions
from assay.sources.model import ReadLog

Entry = TypeVar("Entry", Rule, Metric)


@dataclass(frozen=True)
class Share:
    """What one rules file says of one table."""

    document: Document
    sections: Sequence[RulesSection]
    shared: RulesSection | None
    """The section that is also meant for other tables, and so may name a column that this one lacks."""
    origin: str | None = None
    is_lenient: bool = False
    """Whether a rule that does not fit the table is one broken rule, and no mistake in the file."""
    not_checked: Sequence[str] = ()
    is_partial: bool = False
    is_narrowed: bool = False
    """Whether `--columns` may have left out some of the table's columns."""


class TableRules:
    """What all rules files say of one table. It is false if that is neither a rule nor a metric."""

    def __init__(self, table: str, shares: Sequence[Share]) -> None:
        self.table, self.shares = table, shares
        self.rules: list[Rule] = []
        self.metrics: list[Metric] = []
        self.dismissed: list[CellSelection] = []
        self.accepted: list[CellSelection] = []
        self._share_by_id: dict[int, Share] = {}
        self.key: Sequence[str] = ()
        """The columns that name a row in reports, if the rules say."""
        for share in shares:
            # The entries for the table follow the file's top level, and overrule it.
            owner = next((section.owner for section in reversed(share.sections) if section.owner), None)
            self.key = self.key or next((section.key for section in reversed(share.sections) if section.key), ())
            for section in share.sections:
                rules, metrics = _owned(section.rules, owner), _owned(section.metrics, owner)
                self.rules += rules
                self.metrics += metrics
                self.dismissed += map(_selection, section.dismiss)
                self.dismissed += (CellSelection(column, "missing") for column in section.optional)
                self.accepted += map(_selection, section.accept)
                self._share_by_id |= {id(entry): share for entry in (*rules, *metrics)}
        self._refuse_names_in_two_files(self.rules)
        self._refuse_names_in_two_files(self.metrics)

    def __bool__(self) -> bool:
        return bool(self.rules or self.metrics)

    def plus(self, other: "TableRules") -> "TableRules":
        return TableRules(self.table, [*self.shares, *other.shares])

    def narrowed(self) -> "TableRules":
        """Gives the rules for a check of only some columns. One that needs another column stops the check."""
        return TableRules(self.table, [replace(share, is_narrowed=True) for share in self.shares])

    @property
    def is_for_any_schema(self) -> bool:
        """Whether some of the rules name tables without regard to their schema."""
        return any(share.is_partial for share in self.shares)

    @property
    def entries(self) -> list[Rule | Metric]:
        return [*self.rules, *self.metrics]

    def origin_of(self, entry: Rule | Metric) -> str | None:
        return self._share_by_id[id(entry)].origin

    def folder_of(self, entry: Rule | Metric) -> Path | None:
        """Gives the folder from which the entry's relative paths start. A table's own rules have none."""
        share = self._share_by_id[id(entry)]
        return None if share.origin == OWN_RULES else share.document.path.parent

    def tolerates(self, entry: Rule | Metric, error: AssayError) -> bool:
        """Tells whether an error in planning the entry breaks only that entry, and does not stop the check.

        Where a `columns` rule lists a column, its absence is the data's fault, and no mistake in the rules.
        """
        share = self._share_by_id[id(entry)]
        if share.is_narrowed and isinstance(error, UnknownColumnError):
            return False
        if share.is_lenient:
            return not isinstance(error, ShortageError)
        if not isinstance(error, UnknownColumnError):
            return False
        expecting = (rule for rule in self.rules if isinstance(rule, ExpectedColumns) and not rule.absent)
        return any(error.name.casefold() in map(str.casefold, rule.columns) for rule in expecting)

    @contextlib.contextmanager
    def blaming(self, entry: Rule | Metric) -> Iterator[None]:
        """Adds the entry's file, line and name to any error in the block."""
        try:
            yield
        except AssayError as error:
            share, message = self._share_by_id[id(entry)], str(error)
            if share.is_narrowed and isinstance(error, UnknownColumnError):
                message = f"It needs the column {error.name!r}, which is not among the --columns."
            raise share.document.error(entry.line, message, entry.title) from None

    def validate(self, schema: pa.Schema) -> None:
        """Refuses all that can be refused before a row is read, by planning the rules on a table with no rows."""
        self._refuse_strangers(schema.names)
        with Engine() as engine:
            context = ReadContext(engine, ReadOptions(), silent)
            views = Views(Loaded(self.table, "", engine.store(schema, []), ReadLog(), None), context)
            parent_of = functools.cache(functools.partial(columns_in_file, context=context))
            for entry in self.entries:
                if isinstance(entry, Query):  # It has been vetted, and needs its other tables to be planned.
                    continue
                with self.blaming(entry):
                    try:
                        for to in parents_in(entry):
                            if to.source and (parent := parent_of(to.source, to.table, self.folder_of(entry))):
                                Scope(parent).name_columns(to.column)
                        plan(entry, Scope(views))
                    except AssayError as error:
                        if not self.tolerates(entry, error):
                            raise

    def _refuse_strangers(self, columns: Sequence[str]) -> None:
        """Refuses a column under `dismiss`, `accept`, `optional` or `key` that the table lacks."""
        for share in self.shares:
            for section in share.sections:
                if share.is_lenient or section is share.shared:
                    continue
                named = [(each.column, each.line) for each in (*section.dismiss, *section.accept)]
                named += [(column, section.line) for column in section.optional]
                if share.is_narrowed:
                    named = []
                named += [(column, section.line) for column in section.key]
                for column, line in named:
                    if column and column not in columns:
                        raise share.document.error(line, unknown_name("column", column, columns, where=self.table))

    def _refuse_names_in_two_files(self, entries: Sequence[Rule | Metric]) -> None:
        """Two origins may use one name, since each result says which origin it has."""
        taken: dict[tuple[str | None, str], Document] = {}
        for entry in entries:
            share = self._share_by_id[id(entry)]
            if not entry.name or isinstance(share.document, TranslatedDocument):  # Other tools let names repeat.
                continue
            first = taken.setdefault((share.origin, entry.name), share.document)
            if first is not share.document:
                message = f"That name is already taken, in {first.path.name}. Choose another."
                raise share.document.error(entry.line, message, entry.name)


def _owned(entries: Sequence[Entry], owner: str | None) -> list[Entry]:
    return [entry.model_copy(update={"owner": owner}) if owner and not entry.owner else entry for entry in entries]


def _selection(entry: FindingsEntry) -> CellSelection:
    return CellSelection(entry.column, entry.kind, tuple(entry.values), entry.id)


def parents_in(entry: Rule | Metric) -> list[Parent]:
    if isinstance(entry, RowCheck):
        return [lookup.references for lookup in entry.lookups.values()]
    return [entry.references] if isinstance(entry, References) else []


def describe_files(rules: Sequence[TableRules]) -> RulesFile:
    """Says which files the rules came from, for a report. The digest of several is that of their digests, in order."""
    shares = {(each.document.path, each.document.content): each for table in rules for each in table.shares}.values()
    digests = [hashlib.sha256(share.document.content).hexdigest() for share in shares]
    return RulesFile(
        name=", ".join(dict.fromkeys(share.document.path.name for share in shares)),
        sha256=digests[0] if len(digests) == 1 else hashlib.sha256("".join(digests).encode()).hexdigest(),
        not_checked=list(
            dict.fromkeys(part for table in rules for share in table.shares for part in share.not_checked)
        ),
    )
