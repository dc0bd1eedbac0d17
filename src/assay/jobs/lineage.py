"""What a job knows of a column besides its cells. It follows the column through every step."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace

import pyarrow as pa

from assay.engine import BATCH_ROWS, Engine, Table
from assay.profiling.number_notation import ROWS_FOR_MARKS
from assay.profiling.table import hints_for
from assay.profiling.typed import Hints
from assay.sources import Loaded, ReadContext
from assay.sources.stored import Stored
from assay.values.buffers import where
from assay.values.conversion import filled_text
from assay.values.credentials import holding_secrets, secrets_in
from assay.values.masking import Mask

_KEPT = 1_000
_MOST_SOUGHT, _TELLING_LENGTH = 200, 4
UNKNOWN = Hints()
PLAIN = replace(UNKNOWN, decimal_comma=False)
"""How typed values are written as text."""


@dataclass(eq=False)
class Notation:
    """How some text writes numbers and dates. SQL learns that of its result only as it runs."""

    ways: list[Hints]


_TYPED = (Notation([PLAIN]),)


class Origin:
    """One read step. It keeps a few of its first cells, since later steps may drop or change them."""

    def __init__(self, loaded: Loaded, context: ReadContext) -> None:
        self.loaded, self._context = loaded, context
        self.table: Table | None = None
        """Its rows, if they can be read again. Those of a stream go through `see`."""
        self._first_rows: list[pa.RecordBatch] = []
        self.samples: dict[str, pa.Array] = {}
        """Filled cells of each column that another is made of."""
        self.hints = hints_for(loaded, context, self._start)
        self.notation = Notation([self.hints])

    def lineage(self, column: pa.Field) -> "Lineage":
        notations = (self.notation,) if pa.types.is_string(column.type) else _TYPED
        return Lineage(notations, self.loaded.log.stored.get(column.name, Stored()), frozenset({(self, column.name)}))

    def see(self, batch: pa.RecordBatch) -> None:
        if room := ROWS_FOR_MARKS - sum(map(len, self._first_rows)):
            self._first_rows.append(pa.concat_batches([batch[:room]]))  # a copy, which lets the batch go
        for name, cells in self.samples.items():
            if len(cells) < _KEPT:
                self.samples[name] = _first([cells, filled_text(batch[name]).drop_null()])

    def sample(self, column: str) -> pa.Array:
        if self.table and not len(self.samples.get(column, ())):
            self.samples[column] = first_filled(self._context.engine, self.table, column)
        return self.samples.get(column, _first([]))

    def _start(self) -> Table:
        return self.table or self._context.engine.local.store(self.loaded.table.schema, self._first_rows)


def first_filled(engine: Engine, table: Table, column: str) -> pa.Array:
    """Enough cells to tell what the column holds."""

    def among(rows: Table) -> pa.Array:
        return _first(engine.gather(rows, lambda batch: _first([filled_text(batch[0]).drop_null()]), _first))

    cells = table.select([column])
    found = among(cells.head(BATCH_ROWS))
    return found if len(found) == _KEPT or table.rows <= BATCH_ROWS else among(cells)


def _first(parts: Iterable[pa.Array]) -> pa.Array:
    cells = pa.array([], pa.string())
    for part in parts:
        if len(cells := pa.concat_arrays([cells, part[: _KEPT - len(cells)]])) == _KEPT:
            break
    return cells


@dataclass(frozen=True)
class Lineage:
    notations: tuple[Notation, ...] = ()
    """Of each source of its text. Text from the job itself has none."""
    stored: Stored = field(default_factory=Stored)
    roots: frozenset[tuple[Origin, str]] = frozenset()
    """The sources' columns that it is made of."""
    former_names: frozenset[str] = frozenset()
    """Empty as long as no step has changed or renamed it."""

    @classmethod
    def merged(cls, parts: Iterable["Lineage"]) -> "Lineage":
        """Of a column with cells from each of these. It is stored as the first was."""
        parts = list(parts)
        return cls(
            tuple(dict.fromkeys(notation for part in parts for notation in part.notations)),
            parts[0].stored if parts else Stored(),
            frozenset(root for part in parts for root in part.roots),
            frozenset(name for part in parts for name in part.former_names),
        )

    def leaving(self, name: str) -> "Lineage":
        """For what is made of this column. It keeps its kinds, but not its heading or its place in an object."""
        for origin, column in self.roots:
            origin.samples.setdefault(column, _first([]))
        stored = replace(self.stored, heading=None, path=())
        return replace(self, stored=stored, former_names=self.former_names | {name})

    def of_type(self, kind: pa.DataType) -> "Lineage":
        """Typed values have left their spelling behind, and true or false gives no secret away."""
        if pa.types.is_boolean(kind):
            return Lineage(_TYPED, self.stored)
        return self if pa.types.is_string(kind) else replace(self, notations=_TYPED)

    def mask(self, cells: Callable[[], pa.Array]) -> Mask:
        """The mask that the column had under a former name, or before a step changed it into these cells."""
        if not self.former_names:
            return Mask.NOTHING
        own, sources = cells(), [origin.sample(name) for origin, name in self.roots]
        if any(_lays_bare(own, source) for source in sources):
            return Mask.WHOLE
        masks = (Mask.of_cells(name, sample) for sample in (own, *sources) if len(sample) for name in self.former_names)
        return max((mask for mask in masks if mask.is_sensitive), default=Mask.NOTHING)


def _lays_bare(cells: pa.Array, source: pa.Array) -> bool:
    """Whether a step has taken a secret out of what gave it away, as splitting a URL at its colons does."""
    holding = where(source, holding_secrets(source)).to_pylist()
    secrets = {secret.casefold() for text in holding for secret in secrets_in(text) if len(secret) >= _TELLING_LENGTH}
    shown = "\n".join(Mask.SECRETS.cells(cells).to_pylist()).casefold() if secrets else ""
    return any(secret in shown for secret in sorted(secrets)[:_MOST_SOUGHT])
