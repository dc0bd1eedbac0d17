"""`assay.fix`."""

import numbers
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Unpack

import pyarrow as pa

from assay.api.check import rule_set_of
from assay.api.context import ReadingKeywords, check_type, read_context
from assay.api.outputs import Output, Outputs, as_paths, check_outputs, is_kept, is_wanted
from assay.api.result import Result
from assay.errors import AssayError
from assay.files import check_distinct
from assay.quality.check import subjects_of
from assay.quality.fixes import FixedTable
from assay.quality.model import Fix
from assay.results import now
from assay.sources import Found, Loaded, ReadContext, find_all, formats, load, refuse_malformed
from assay.sources.csv.patch import write_patched
from assay.sources.names import without_compression
from assay.sources.settings import context_for
from assay.sources.tables import only_table, only_workbook
from assay.sources.writers import FORMATS, CsvStyle

if TYPE_CHECKING:
    from assay.api.rules import Rules
    from assay.sources.workbook.copies.mended import MendedBook

_ONLY_ROWS = "The output is a plain workbook with only these rows. Only a whole xlsx or xlsm file keeps its formats."


class FixResult(Fix, Result):
    """What `assay.fix` changed."""

    COMMAND = "fix"

    @property
    def fixed(self) -> pa.Table:
        """The rows with the safe suggestions applied, if the call named no output file or had `output=True`."""
        return self._kept("output")

    @property
    def changes(self) -> pa.Table:
        """Every changed cell, if the call had `changes=True`."""
        return self._kept("changes")


def fix(
    source: object,
    output: Output = True,
    *,
    changes: Output = None,
    rules: "Rules | Sequence[Rules] | None" = None,
    variables: Mapping[str, object] | None = None,
    max_malformed: int = 0,
    values: bool = True,
    show_sensitive: bool = False,
    **reading: Unpack[ReadingKeywords],
) -> FixResult:
    """Gives the source's rows with the suggestions applied that are safe. The source is only read.

    The keywords are the options of `assay fix`. `output` and `changes` take a path, or True for an Arrow table in the
    result. An xlsx workbook that is written to a workbook comes back whole. Bad input raises `AssayError`.
    """
    check_type("max_malformed", max_malformed, numbers.Integral, "a whole number")
    if not is_wanted(output):
        raise AssayError("Name a file to write the rows to.")
    targets, rule_set = as_paths(output), rule_set_of(rules, variables)
    rules_paths = rule_set.paths if rule_set else []
    with read_context(reading) as context, Outputs(context) as outputs:
        tables = find_all([source], context)
        copies = [target for target in targets if _is_copy_of_workbook(target, tables, context)]
        if len(copies) < len(targets) or is_kept(output):
            only_table(tables)
        others = [*(target for target in targets if target not in copies), *as_paths(changes)]
        check_outputs(others, tables, *rules_paths, formats=_formats_for(tables[0], context))
        check_outputs(copies, tables, *rules_paths, formats=formats.WORKBOOK_COPIES)
        check_distinct([*targets, *as_paths(changes)])
        book = _mended_book(tables[0], context) if copies else None
        summaries, changed = [], []
        for subject in subjects_of(tables, context, rule_set):
            found, own = subject.found, subject.all_rules()
            loaded = load(found, context, None if own is None else own.validate)
            log = loaded.log
            refuse_malformed(found.name, log, max_malformed)
            patched = [target for target in targets if _is_of_the_same_form(target, found, loaded)]
            encoding = log.reading.encoding if patched else None
            table = FixedTable(loaded, context, own, values=values, show_sensitive=show_sensitive, encoding=encoding)
            for target in patched:
                assert found.delimited_file
                write_patched(
                    outputs.aside(target), found.delimited_file, context_for(found, context), log, table.changes
                )
            if book:
                table.changes = book.mend(loaded, table.changes)
            rest = [target for target in targets if target not in patched + copies]
            log.notes += outputs.put(
                "output", [*rest, is_kept(output)], [table.fixed()], CsvStyle.like(loaded), log.stored
            )
            if loaded.places and any(formats.of_output(target) is formats.WORKBOOK for target in rest):
                log.notes.append(_ONLY_ROWS)
            summaries.append(table.summary())
            changed.append(table.changed())
        if book:
            summaries[0].notes.extend(book.write([outputs.aside(path) for path in copies]))
        outputs.put("changes", changes, changed)
        result = FixResult(
            engine=context.engine.name,
            created=now(),
            values_shown=values,
            output=", ".join(map(str, targets)),
            tables=summaries,
        )
    result.kept = outputs.kept
    result.other_inputs = rules_paths
    return result


def _is_copy_of_workbook(target: Path, tables: Sequence[Found], context: ReadContext) -> bool:
    """Tells whether the output is to be the whole workbook again, and not the rows of one of its sheets."""
    is_whole_workbook = only_workbook(tables) is not None and not context.options.sample
    return is_whole_workbook and target.name.lower().endswith(formats.WORKBOOK_COPIES)


def _mended_book(found: Found, context: ReadContext) -> "MendedBook":
    from assay.sources.workbook.copies.mended import MendedBook

    assert found.xlsx
    return MendedBook(found.xlsx, context.engine)


def _formats_for(found: Found, context: ReadContext) -> list[str]:
    """A whole delimited file may be copied under its own ending, such as .txt or .psv."""
    own = without_compression(found.delimited_file).suffix.lower() if found.delimited_file else ""
    return list(dict.fromkeys([*FORMATS, own] if own and not context.options.sample else FORMATS))


def _is_of_the_same_form(target: Path, found: Found, loaded: Loaded) -> bool:
    """Tells whether the output is to be the whole delimited file again, and not its rows in another format."""
    if not found.delimited_file or loaded.sample or formats.of_output(target) is not formats.CSV:
        return False
    ending, delimiter = without_compression(target).suffix.lower(), loaded.log.reading.delimiter
    if ending == without_compression(found.delimited_file).suffix.lower():
        return True
    return delimiter == ("\t" if ending == ".tsv" else CsvStyle.like(loaded).delimiter)
