"""`assay.fix`."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Unpack

import pyarrow as pa

from assay.api.check import rule_set_of
from assay.api.context import ReadingKeywords, read_context
from assay.api.outputs import Output, Outputs, as_paths, check_outputs, is_kept, is_wanted
from assay.api.result import Result
from assay.errors import AssayError
from assay.quality.check import subjects_of
from assay.quality.fixes import FixedTable
from assay.quality.model import Fix
from assay.results import now
from assay.sources import Found, Loaded, ReadContext, find_one, formats, load, refuse_malformed
from assay.sources.csv.patch import write_patched
from assay.sources.names import without_compression
from assay.sources.settings import context_for
from assay.sources.writers import FORMATS, CsvStyle

if TYPE_CHECKING:
    from assay.api.rules import Rules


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
    max_malformed: int = 0,
    values: bool = True,
    show_sensitive: bool = False,
    **reading: Unpack[ReadingKeywords],
) -> FixResult:
    """Gives the source's rows with the suggestions applied that are safe. The source is only read.

    The keywords are the options of `assay fix`. `output` and `changes` take a path, or True for an Arrow table in the
    result. Bad input raises `AssayError`.
    """
    if not is_wanted(output):
        raise AssayError("Name a file to write the rows to.")
    targets, rule_set = as_paths(output), rule_set_of(rules)
    rules_paths = rule_set.paths if rule_set else []
    with read_context(reading) as context, Outputs(context) as outputs:
        found = find_one(source, context)
        check_outputs([*targets, *as_paths(changes)], [found], *rules_paths, formats=_formats_for(found, context))
        (subject,) = subjects_of([found], context, rule_set)
        own = subject.all_rules()
        loaded = load(found, context, None if own is None else own.validate)
        log = loaded.log
        refuse_malformed(found.name, log, max_malformed)
        patched = [target for target in targets if _is_of_the_same_form(target, found, loaded)]
        encoding = log.reading.encoding if patched else None
        table = FixedTable(loaded, context, own, values=values, show_sensitive=show_sensitive, encoding=encoding)
        for target in patched:
            assert found.delimited_file
            write_patched(outputs.aside(target), found.delimited_file, context_for(found, context), log, table.changes)
        others = [target for target in targets if target not in patched]
        log.notes += outputs.put(
            "output", [*others, is_kept(output)], [table.fixed()], CsvStyle.like(loaded), log.stored
        )
        outputs.put("changes", changes, [table.changed()])
        result = FixResult(context.engine.name, now(), values, ", ".join(map(str, targets)), [table.summary()])
    result.kept = outputs.kept
    result.other_inputs = rules_paths
    return result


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
