"""`assay.fix`."""

import contextlib
from pathlib import Path
from typing import TYPE_CHECKING, Unpack

from assay.api.outputs import FOR_PEOPLE, File, Files, as_path, as_paths, check_outputs, write_together
from assay.api.reading import Reading, read_context
from assay.api.result import Result
from assay.errors import AssayError
from assay.files import replacing
from assay.quality.fixes import Fixing
from assay.quality.listings import stacked
from assay.quality.model import Fix
from assay.results import now
from assay.sources import Found, Loaded, ReadContext, find_one, load, refuse_malformed
from assay.sources.csv.patch import write_patched
from assay.sources.model import Stream
from assay.sources.names import without_compression
from assay.sources.writers import FORMATS, OTHER_THAN_CSV, CsvStyle, write_rows

if TYPE_CHECKING:
    from rich.console import RenderableType


class FixResult(Fix, Result):
    def __rich__(self) -> "RenderableType":
        from assay.report import fix_terminal

        return fix_terminal.render(self)


def fix(
    source: object,
    output: Files,
    *,
    changes: File | None = None,
    rules: Files | None = None,
    max_malformed: int = 0,
    values: bool = True,
    show_sensitive: bool = False,
    **reading: Unpack[Reading],
) -> FixResult:
    """Writes the source's rows to `output`, with the suggestions applied that are safe. The source is only read.

    The keywords are the options of `assay fix`. Bad input raises `AssayError`.
    """
    targets, changes_path, rules_paths = as_paths(output), as_path(changes), as_paths(rules)
    if not targets:
        raise AssayError("Name a file to write the rows to.")
    with read_context(reading) as context:
        found = find_one(source, context)
        check_outputs([*targets, changes_path], [found], *rules_paths, formats=_formats_for(found, context))
        table_rules = None
        if rules_paths:
            from assay.quality.rules import load_rules

            rule_set = load_rules(*rules_paths)
            rule_set.check_tables([found.name], context.options.tables)
            table_rules = rule_set.for_table(found.name)
        loaded = load(found, context, None if table_rules is None else table_rules.validate)
        refuse_malformed(found.name, loaded.log, max_malformed)
        style = CsvStyle.like(loaded)
        patched = [target for target in targets if _is_of_the_same_form(target, found, loaded)]
        encoding = loaded.log.reading.encoding if patched else None
        fixing = Fixing(loaded, context, table_rules, values=values, show_sensitive=show_sensitive, encoding=encoding)
        with contextlib.ExitStack() as finished:
            for target in targets:
                aside, log = finished.enter_context(replacing(target)), loaded.log
                if found.delimited_file and target in patched:
                    write_patched(aside, found.delimited_file, context, log, fixing.changes)
                else:
                    rows = Stream(loaded.table.schema, fixing.fixed().stream())
                    log.notes += write_rows(aside, rows, context.engine, style, log.stored)
            if changes_path:
                write_together(context.engine, [(changes_path, stacked([fixing.changed()]), FOR_PEOPLE)])
        return FixResult(context.engine.name, now(), values, ", ".join(map(str, targets)), [fixing.summary()])


def _formats_for(found: Found, context: ReadContext) -> list[str]:
    """A whole delimited file may be copied under its own ending, such as .txt or .psv."""
    own = without_compression(found.delimited_file).suffix.lower() if found.delimited_file else ""
    return list(dict.fromkeys([*FORMATS, own] if own and not context.options.sample else FORMATS))


def _is_of_the_same_form(target: Path, found: Found, loaded: Loaded) -> bool:
    """Whether the output is to be the whole delimited file again, and not its rows in another format."""
    if not found.delimited_file or loaded.sample or target.name.lower().endswith(OTHER_THAN_CSV):
        return False
    ending, delimiter = without_compression(target).suffix.lower(), loaded.log.reading.delimiter
    if ending == without_compression(found.delimited_file).suffix.lower():
        return True
    return delimiter == ("\t" if ending == ".tsv" else CsvStyle.like(loaded).delimiter)
