import pyarrow as pa
import pyarrow.compute as pc
import pydantic

from assay.documents import Text
from assay.jobs.lineage import Lineage
from assay.jobs.step import MAIN, Conditional, Names, Outlets, with_columns
from assay.jobs.steps.transform.split import nth
from assay.jobs.wiring import Wiring
from assay.values.counted import as_text


class TokeniseStep(Conditional):
    """Finds the words of a cell. With one name in `into`, each word gets a row of its own; with more, a column."""

    column: str
    """The column to read."""
    into: Names
    """The new column or columns. Words beyond the last of several are left out."""
    separators: Text = pydantic.Field(" \t\r\n", min_length=1)
    """Each of these characters ends a word."""
    to_rows: bool | None = None
    """Overrules the choice between rows and columns."""

    def build(self, wiring: Wiring) -> Outlets:
        rows = wiring.input
        column = rows.column(self.column)
        applies = self.applies(rows)
        to_rows = len(self.into) == 1 if self.to_rows is None else self.to_rows
        gaps = "[" + "".join(f"\\x{{{ord(character):x}}}" for character in self.separators) + "]+"

        def tokenise(batch: pa.RecordBatch) -> pa.RecordBatch:
            text = pc.utf8_trim(as_text(batch[column]), self.separators)
            words = pc.split_pattern_regex(
                pc.if_else(pc.and_(applies(batch), pc.not_equal(text, "")), text, None), gaps
            )
            if to_rows:
                words = words.fill_null(pa.scalar([None], words.type))  # A row with no words is kept.
                batch = batch.take(pc.list_parent_indices(words))
                made = {self.into[0]: words.flatten()}
            else:
                made = {name: nth(words, position) for position, name in enumerate(self.into)}
            for name, old in kept.items():
                made[name] = pc.if_else(applies(batch), made[name], as_text(batch[old]))
            return with_columns(batch, made)

        targets = self.into[:1] if to_rows else self.into
        # Rows that `when` leaves out keep their cells in the columns that exist already.
        kept = {name: old for name in targets if self.when is not None and (old := rows.find(name))}
        flow = rows.map(tokenise) if to_rows else rows.map_columns(tokenise)
        for name in targets:
            old_cells = [rows.lineage[kept[name]]] if name in kept else []
            flow.lineage[flow.column(name)] = Lineage.merged([*old_cells, rows.made_of([column])])
        return {MAIN: flow}
