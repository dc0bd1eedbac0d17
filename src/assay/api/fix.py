"""`assay.fix`."""

from pathlib import Path
from typing import TYPE_CHECKING, Unpack

from assay.api.outputs import FOR_PEOPLE, File, as_path, check_outputs, write_together
from assay.api.reading import Reading, read_context
from assay.api.result import Result
from assay.quality import listings
from assay.quality.check import dismissals, find_faults, study_all
from assay.quality.fixes import fixed_batches
from assay.quality.model import Fix, TableFix
from assay.quality.showing import Showing
from assay.results import now
from assay.sources import find_one, load, refuse_malformed
from assay.sources.model import Stream
from assay.sources.writers import CsvStyle

if TYPE_CHECKING:
    from rich.console import RenderableType


class FixResult(Fix, Result):
    def __rich__(self) -> "RenderableType":
        from assay.report import fix_terminal

        return fix_terminal.render(self)


def fix(
    source: object,
    output: File,
    *,
    changes: File | None = None,
    rules: File | None = None,
    max_malformed: int = 0,
    values: bool = True,
    show_sensitive: bool = False,
    **reading: Unpack[Reading],
) -> FixResult:
    """Writes the source's rows to `output`, with the suggestions applied that are safe. The source is only read.

    The keywords are the options of `assay fix`. Bad input raises `AssayError`.
    """
    target, changes_path = Path(output).expanduser(), as_path(changes)
    with read_context(reading) as context:
        found = find_one(source, context)
        check_outputs([target, changes_path], [found], rules)
        table_rules = None
        if rules_path := as_path(rules):
            from assay.quality.rules import load_rules

            rule_set = load_rules(rules_path)
            rule_set.check_tables([found.name], context.options.tables)
            table_rules = rule_set.for_table(found.name)
        loaded = load(found, context, None if table_rules is None else table_rules.validate)
        refuse_malformed(found.name, loaded.log, max_malformed)
        studies = study_all(loaded, context)
        cells = find_faults(loaded, context, studies, dismissals(table_rules)).cells
        showing = Showing.of(studies, values=values, sensitive=show_sensitive)

        fixed = Stream(loaded.table.schema, fixed_batches(loaded.table, cells))
        files = [(target, fixed, CsvStyle.like(loaded.log.reading))]
        if changes_path:
            files.append((changes_path, Stream(listings.CHANGES, listings.changed_cells(cells, showing)), FOR_PEOPLE))
        write_together(context.engine, files)
        summary = listings.changes_by_reason(context.engine, cells, showing)
        changed = sum(change.count for change in summary)
        table = TableFix(**loaded.description(), changed=changed, left=cells.rows - changed, changes=summary)
        return FixResult(context.engine.name, now(), values, str(target), [table])
