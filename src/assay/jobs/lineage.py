"""Tracks where each column of a job came from.

Later steps need that to read its numbers and dates in the right notation, to write it as it was stored, and to mask
what was made from a sensitive column.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace

import pyarrow as pa

from assay.engine import BATCH_ROWS, Engine, Table
from assay.profiling.number_notation import ROWS_FOR_MARKS
from assay.profiling.table import hints_for
from assay.profiling.typed import Hints
from assay.sources import Found, Loaded, ReadContext
from assay.sources.stored import Stored
from assay.values.buffers import where
from assay.values.conversion import filled_text
from assay.values.credentials import holding_secrets, secrets_in
from assay.values.masking import Mask

_SAMPLE_SIZE = 1_000
"""This many filled cells are enough to tell whether a column is sensitive."""
_MOST_SOUGHT = 200
"""A new column is searched for at most this many of its source's secrets."""
_TELLING_LENGTH = 4
"""A shorter secret could turn up in any text by chance."""
UNKNOWN = Hints()
PLAIN = replace(UNKNOWN, decimal_comma=False)
"""The notation of typed values that are written as text: a decimal point, and ISO dates."""


@dataclass(eq=False)
class Notation:
    """The ways in which some text writes numbers and dates. A SQL step fills them in only when it runs."""

    ways: list[Hints]


_TYPED = (Notation([PLAIN]),)


class Origin:
    """The source of one read step. It keeps a sample of its first cells, since later steps may drop or change them."""

    def __init__(self, loaded: Loaded, context: ReadContext, found: Found) -> None:
        self.loaded, self.found = loaded, found
        self._context = context
        self.table: Table | None = None
        """The source's rows, if they can be read again. Otherwise the read step shows each batch to `see`."""
        self._first_rows: list[pa.RecordBatch] = []
        self.samples: dict[str, pa.Array] = {}
        """The first filled cells of each column from which another column is made."""
        self.hints = hints_for(loaded, context, self._start)
        self.notation = Notation([self.hints])

    def lineage(self, column: pa.Field) -> "Lineage":
        notations = (self.notation,) if pa.types.is_string(column.type) else _TYPED
        return Lineage(notations, self.loaded.log.stored.get(column.name, Stored()), frozenset({(self, column.name)}))

    def see(self, batch: pa.RecordBatch) -> None:
        if room := ROWS_FOR_MARKS - sum(map(len, self._first_rows)):
            self._first_rows.append(pa.concat_batches([batch[:room]]))  # A copy, so that the batch can be freed.
        for name, cells in self.samples.items():
            if len(cells) < _SAMPLE_SIZE:
                self.samples[name] = _first([cells, filled_text(batch[name]).drop_null()])

    def sample(self, column: str) -> pa.Array:
        if self.table and not len(self.samples.get(column, ())):
            self.samples[column] = first_filled(self._context.engine, self.table, column)
        return self.samples.get(column, _first([]))

    def _start(self) -> Table:
        return self.table or self._context.engine.local.store(self.loaded.table.schema, self._first_rows)


def first_filled(engine: Engine, table: Table, column: str) -> pa.Array:
    """Returns a sample of a column's first filled cells. It reads past the first batch only if that has too few."""

    def among(rows: Table) -> pa.Array:
        return _first(engine.gather(rows, lambda batch: _first([filled_text(batch[0]).drop_null()]), _first))

    cells = table.select([column])
    found = among(cells.head(BATCH_ROWS))
    return found if len(found) == _SAMPLE_SIZE or table.rows <= BATCH_ROWS else among(cells)


def _first(parts: Iterable[pa.Array]) -> pa.Array:
    cells = pa.array([], pa.string())
    for part in parts:
        cells = pa.concat_arrays([cells, part[: _SAMPLE_SIZE - len(cells)]])
        if len(cells) == _SAMPLE_SIZE:
            break
    return cells


@dataclass(frozen=True)
class Lineage:
    """What is known about one column of a flow, besides its name, type and cells."""

    notations: tuple[Notation, ...] = ()
    """One for each source of its text. Text that is written in the job itself has none."""
    stored: Stored = field(default_factory=Stored)
    """How the source stored it, so that a writer can do the same."""
    roots: frozenset[tuple[Origin, str]] = frozenset()
    """The source columns that it is made from."""
    former_names: frozenset[str] = frozenset()
    """The names of the columns that it passed through. It is empty until a step changes or renames the column."""

    @classmethod
    def merged(cls, parts: Iterable["Lineage"]) -> "Lineage":
        """Returns the lineage of a column with cells from each of the parts. It is stored as the first part was."""
        parts = list(parts)
        return cls(
            tuple(dict.fromkeys(notation for part in parts for notation in part.notations)),
            parts[0].stored if parts else Stored(),
            frozenset(root for part in parts for root in part.roots),
            frozenset(name for part in parts for name in part.former_names),
        )

    def leaving(self, name: str) -> "Lineage":
        """Returns the lineage of a column that is made from this one, which is called `name`.

        The new column keeps the stored types, but not the heading or the JSON path. The sources start to keep samples.
        """
        for origin, column in self.roots:
            origin.samples.setdefault(column, _first([]))
        stored = replace(self.stored, heading=None, path=())
        return replace(self, stored=stored, former_names=self.former_names | {name})

    def of_type(self, kind: pa.DataType) -> "Lineage":
        """Adapts the lineage to the column's type. Typed values have a plain notation, and booleans hold no secret."""
        if pa.types.is_boolean(kind):
            return Lineage(_TYPED, self.stored)
        return self if pa.types.is_string(kind) else replace(self, notations=_TYPED)

    def mask(self, cells: Callable[[], pa.Array]) -> Mask:
        """Returns the strictest mask that the column's cells, or its sources' cells, had under a former name."""
        if not self.former_names:
            return Mask.NOTHING
        own = cells()
        sources = [origin.sample(name) for origin, name in self.roots]
        if any(_lays_bare(own, source) for source in sources):
            return Mask.WHOLE
        masks = (Mask.of_cells(name, sample) for sample in (own, *sources) if len(sample) for name in self.former_names)
        return max((mask for mask in masks if mask.is_sensitive), default=Mask.NOTHING)


def _lays_bare(cells: pa.Array, source: pa.Array) -> bool:
    """Tells whether a step has taken a secret out of the text that marked it, as splitting a URL at its colons does."""
    holding = where(source, holding_secrets(source)).to_pylist()
    secrets = {secret.casefold() for text in holding for secret in secrets_in(text) if len(secret) >= _TELLING_LENGTH}
    shown = "\n".join(Mask.SECRETS.cells(cells).to_pylist()).casefold() if secrets else ""
    return any(secret in shown for secret in sorted(secrets)[:_MOST_SOUGHT])
