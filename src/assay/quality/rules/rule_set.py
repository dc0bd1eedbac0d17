"""Rules files once they are loaded, which give each table its share."""

import difflib
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence, Set
from pathlib import Path

from assay.documents import Document
from assay.errors import AssayError, unknown_name
from assay.quality.model import OWN_RULES
from assay.quality.rules.base import listing
from assay.quality.rules.file import RulesDocument, RulesSection
from assay.quality.rules.folders import rules_files_at
from assay.quality.rules.imported.formats import translate_all
from assay.quality.rules.imported.translation import TranslatedDocument
from assay.quality.rules.pairing import TablePairing
from assay.quality.rules.queries import Query
from assay.quality.rules.rules_of_table import Share, TableRules, describe_files
from assay.quality.rules.variables import declared_in, refuse_undeclared, with_settings, with_variables_filled
from assay.sources.names import fits_pattern

_MISSPELT_SIMILARITY = 0.8
"""A name under `tables` that is this like the name of a table without rules is taken for a slip."""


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

    @classmethod
    def from_files(cls, path: Path, offered: Mapping[str, str] | None = None) -> "RuleSet":
        """Reads a file or a folder. `offered` holds values, such as a job's options, for variables of their names."""
        return cls(*(with_settings(each, offered or {}) for each in translate_all(rules_files_at(path))))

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

    def without_rules(self, tables: Mapping[str, str]) -> list[str]:
        """Names those of these tables that nothing would be tested on. They are given as to `TablePairing`."""
        pairing = TablePairing([part.content for part in self.parts], tables)
        return [name for name, rules in self._by_table(pairing, has_all=False).items() if not rules]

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


def _home(query: Query, pairing: TablePairing, *, has_all: bool) -> str | None:
    """A query at the top level is tested once, with the first checked table that it names.

    If it names none, it goes to the first of all, unless the check is of only some of the source's tables.
    """
    if named := next(filter(None, map(pairing.meant, query.select.tables)), None):
        return min(named)
    return next(iter(pairing.tables)) if has_all or not query.select.tables else None


def _has_rules(section: RulesSection) -> bool:
    return bool(section.rules or section.metrics)
