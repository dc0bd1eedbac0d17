"""The condition of `--where`, which picks rows as a rule's `where` does."""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import pyarrow as pa

from assay.documents import MistakeError
from assay.engine import Engine, Table
from assay.engine.binder import QueryError
from assay.engine.expressions import vet
from assay.errors import AssayError
from assay.progress import silent
from assay.quality.rules.base import valid_where
from assay.quality.rules.plan import RulePlan
from assay.quality.rules.scans import find_broken_rows
from assay.quality.rules.scope import Scope, settled
from assay.quality.rules.views import ColumnView, Views
from assay.shortages import ShortageError
from assay.sources import Loaded, ReadContext, ReadOptions
from assay.sources.model import ReadLog


@dataclass(frozen=True)
class RowFilter:
    text: str
    parts: Sequence[str]
    """The conditions that AND joins. Each picks the rows where it is true, or cannot read a cell."""

    @classmethod
    def of(cls, text: str) -> "RowFilter":
        with _blaming():
            if not text.strip():  # Most likely a script's variable is unset.
                raise AssayError("The condition is empty.")
            expression = vet(valid_where(text))
        root = expression.copy_of_root()
        return cls(text, list(map(expression.sql, root["children"])) if root["type"] == "CONJUNCTION_AND" else [text])

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(name for part in self.parts for name in vet(part).columns))

    def validate(self, table: str, schema: pa.Schema) -> None:
        """Refuses all that can be refused before a row is read."""
        with Engine() as engine, _blaming():
            no_rows = Loaded(table, "", engine.store(schema, []), ReadLog(), None)
            views = Views(no_rows, ReadContext(engine, ReadOptions(), silent))
            Scope(views).sql(vet(self.text), "boolean")

    def numbers(self, loaded: Loaded, context: ReadContext) -> Table:
        """Lists the numbers of the rows that it picks, in order, in the column `row`."""
        scope, tests = Scope(Views(loaded, context)), []
        needed: list[ColumnView] = []
        with _blaming():
            for part in self.parts:
                scope.needed = []
                tests.append(f"({scope.sql(vet(part), 'boolean')} OR {scope.unreadable})")
                needed += map(settled, scope.needed)
            planned = RulePlan(scope, " AND ".join(tests), failing="true", runs_alone=True)
            picked = find_broken_rows(scope.views, [planned])[planned]
            if isinstance(picked, QueryError):
                raise picked
        loaded.log.notes += [
            f"{view.unreadable_note(view.column)} The condition cannot rule out such rows, so they are kept."
            for view in dict.fromkeys(needed)
            if view.unreadable_cells
        ]
        return picked.table.select(["row"])


@contextlib.contextmanager
def _blaming() -> Iterator[None]:
    try:
        yield
    except (AssayError, MistakeError) as error:
        if isinstance(error, ShortageError):
            raise
        raise AssayError(f"--where: {error}") from None
