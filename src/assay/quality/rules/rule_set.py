"""Rules files once they are loaded, and what they say of each table."""

import contextlib
import difflib
import functools
import hashlib
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence, Set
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
from assay.quality.rules.base import Rule, listing
from assay.quality.rules.cell_rules import RowCheck
from assay.quality.rules.file import FindingsEntry, RulesDocument, RulesSection
from assay.quality.rules.folders import rules_files_at
from assay.quality.rules.imported.formats import translate_all
from assay.quality.rules.imported.translation import TranslatedDocument
from assay.quality.rules.key_rules import Parent, References
from assay.quality.rules.pairing import TablePairing
from assay.quality.rules.parents import columns_in_file
from assay.quality.rules.plan import plan
from assay.quality.rules.queries import Query
from assay.quality.rules.scope import Scope
from assay.quality.rules.table_rules import ExpectedColumns, Metric
from assay.quality.rules.variables import declared_in, refuse_undeclared, with_settings, with_variables_filled
from assay.quality.rules.views import UnknownColumnError, Views
from assay.shortages import ShortageError
from assay.sources import Loaded, ReadContext, ReadOptions
from assay.sources.model import ReadLog
from assay.sources.names import fits_pattern

Entry = TypeVar("Entry", Rule, Metric)

_MISSPELT_SIMILARITY = 0.8
"""A name under `tables` that is this like the name of a table without rules is taken for a slip."""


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


def _home(query: Query, pairing: TablePairing, *, has_all: bool) -> str | None:
    """A query at the top level is tested once, with the first checked table that it names.

    If it names none, it goes to the first of all, unless the check is of only some of the source's tables.
    """
    if named := next(filter(None, map(pairing.meant, query.select.tables)), None):
        return min(named)
    return next(iter(pairing.tables)) if has_all or not query.select.tables else None


def _has_rules(section: RulesSection) -> bool:
    return bool(section.rules or section.metrics)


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


class ParsedRules:
    """One file in Assay's YAML, or the translation of another tool's."""

    def __init__(self, document: Document) -> None:
        self.document = document
        self.not_checked = document.not_checked if isinstance(document, TranslatedDocument) else {}
        self.content = with_variables_filled(document).as_model(RulesDocument)
        self._refuse_repeated_names([self.content])
        for section in self.content.tables.values():
            self._refuse_repeated_names([self.content, section])

    def refuse_strays(self, entries: Mapping[str, Set[str]], pairing: TablePairing, picked: Sequence[str]) -> None:
        """Refuses an entry under `tables` that is for no table, or that may be for any of several."""
        used = {name for meant in entries.values() for name in meant}
        for key, section in self.content.tables.items():
            if self.content.partial:
                if not picked and len(entries[key]) > 1 and _has_rules(section) and (alike := pairing.doubt(key)):
                    schema = alike[0].rpartition(".")[0]
                    message = f"{key!r} may be {' or '.join(alike[:3])}. Pick a schema, as in --table '{schema}.*'."
                    raise self.document.error(section.line, message)
            elif not entries[key]:
                without_rules = [name.casefold() for name in pairing.tables if name not in used]
                is_misspelt = difflib.get_close_matches(key.casefold(), without_rules, 1, _MISSPELT_SIMILARITY)
                if not picked or is_misspelt or any(fits_pattern(key, pattern) for pattern in picked):
                    unknown = unknown_name("table", key, pairing.tables)
                    raise self.document.error(
                        section.line, f"{unknown} To check only some tables, name them with --table."
                    )

    def _refuse_repeated_names(self, sections: Sequence[RulesSection]) -> None:
        rules = [rule for section in sections for rule in section.rules]
        metrics = [metric for section in sections for metric in section.metrics]
        for entries in (rules, metrics):
            lines: dict[str, int] = {}
            for entry in entries:
                if entry.name in lines:
                    message = f"That name is already taken, on line {lines[entry.name]}. Choose another."
                    raise self.document.error(entry.line, message, entry.name)
                if entry.name:
                    lines[entry.name] = entry.line


class RuleSet:
    """One or more rules files, which add up. A file that is given twice counts once.

    `origin` says where the files are kept, such as in a project, and is passed on to the result of each rule and
    metric. `is_stored` is for rules that are kept while their table changes and nobody watches. One that no longer fits
    the table, as when its column is gone, is then one broken rule, and the other rules are still tested. `variables`
    overrule the defaults in the files, and each must be declared in one of them.
    """

    def __init__(
        self,
        *documents: Document,
        origin: str | None = None,
        is_stored: bool = False,
        variables: Mapping[str, str] | None = None,
    ) -> None:
        distinct = {(document.path.resolve(), document.content): document for document in documents}
        settings, own = variables or {}, translate_all(list(distinct.values()))
        refuse_undeclared(settings, {name: None for document in own for name in declared_in(document)})
        self.parts = [ParsedRules(with_settings(document, settings)) for document in own]
        self._origin, self._is_stored = origin, is_stored

    @property
    def paths(self) -> list[Path]:
        return [part.document.path for part in self.parts]

    def for_tables(
        self, names: Sequence[str], picked: Sequence[str] = (), with_schemas: Sequence[str] = ()
    ) -> dict[str, TableRules]:
        """Gives the rules of each table in a check. `picked` holds the patterns of `--table`.

        It refuses rules for a table that is not there, and files that would check nothing.
        """
        pairing = TablePairing(
            [part.content for part in self.parts], dict(zip(names, with_schemas or names, strict=True))
        )
        for part, entries in zip(self.parts, pairing.entries, strict=True):
            part.refuse_strays(entries, pairing, picked)
        rules = self._by_table(pairing, has_all=not picked)
        if not any(each or each.dismissed or each.accepted for each in rules.values()):
            files = listing([str(path) for path in self.paths])
            message = f"There is no rule for {', '.join(names[:5])} in {files}, so it would check nothing."
            skipped = describe_files(list(rules.values())).not_checked
            raise AssayError("\n".join([f"{message} Not checked:", *skipped]) if skipped else message)
        return rules

    def for_table(self, name: str) -> TableRules:
        """Gives the rules of one table, and passes over the entries for other tables."""
        return self._by_table(TablePairing([part.content for part in self.parts], {name: name}), has_all=True)[name]

    def for_registered(self, tables: Mapping[str, str], matching: Callable[[str], Set[str]]) -> dict[str, TableRules]:
        """Gives the rules of tables that answer to several names. The arguments are those of `TablePairing`."""
        return self._by_table(
            TablePairing([part.content for part in self.parts], tables, matching), has_all=self._origin == OWN_RULES
        )

    def _by_table(self, pairing: TablePairing, *, has_all: bool) -> dict[str, TableRules]:
        shares: dict[str, list[Share]] = {name: [] for name in pairing.tables}
        for part, entries in zip(self.parts, pairing.entries, strict=True):
            top, keys = part.content, defaultdict(list)
            for key, meant in entries.items():
                for name in meant:
                    keys[name].append(key)
            notes = [*part.not_checked.get(None, ()), *(self._unpaired(pairing) if part is self.parts[-1] else ())]
            homes = {id(each): _home(each, pairing, has_all=has_all) for each in top.rules if isinstance(each, Query)}
            notes += [
                f"{each.title}: its tables are not among those checked"
                for each in top.rules
                if homes.get(id(each), "") is None
            ]
            # A project may have a thousand files, of which few concern one table.
            is_for_all = notes or not top.partial or top.model_fields_set - {"partial", "any_name", "tables"}
            for name in shares if is_for_all else list(keys):
                rules = [each for each in top.rules if homes.get(id(each), name) == name]
                common = top.model_copy(update={"rules": rules})
                share = Share(
                    part.document,
                    [common, *(top.tables[key] for key in keys[name])],
                    common if len(shares) > 1 or not has_all else None,
                    self._origin,
                    is_lenient=self._is_stored or top.partial,
                    not_checked=[*(note for key in keys[name] for note in part.not_checked.get(key, ())), *notes],
                    is_partial=top.partial and bool(keys[name]),
                )
                shares[name].append(share)
        return {name: TableRules(name, own) for name, own in shares.items()}

    def _unpaired(self, pairing: TablePairing) -> list[str]:
        """Names the entries of `partial` files that have no table, and the tables that lost one to a namesake."""
        described = [
            (key, meant)
            for part, entries in zip(self.parts, pairing.entries, strict=True)
            for key, meant in entries.items()
            if part.content.partial and (_has_rules(part.content.tables[key]) or part.not_checked.get(key))
        ]
        absent = dict.fromkeys(key for key, meant in described if not meant)
        namesakes = dict.fromkeys(name for key, meant in described for name in pairing.doubt(key) if name not in meant)
        notes = {
            "The rules for tables that are not among those checked": absent,
            "The tables whose rules went to a table of the same name without a schema": namesakes,
        }
        return [f"{words}: {', '.join(names)}" for words, names in notes.items() if names]


def load_rules(
    *paths: Path, origin: str | None = None, is_stored: bool = False, offered: Mapping[str, str] | None = None
) -> RuleSet:
    """Reads rules files. `offered` holds values, such as a job's options, for any variables that have their names."""
    documents = translate_all([document for path in paths for document in rules_files_at(path)])
    return RuleSet(*(with_settings(each, offered or {}) for each in documents), origin=origin, is_stored=is_stored)
