"""The base classes of the `standardise-*` steps, which bring values such as phone numbers into a normal form."""

import typing
from collections.abc import Callable
from typing import ClassVar, Literal

import pyarrow as pa
import pyarrow.compute as pc
import pydantic

from assay.documents import MistakeError
from assay.errors import unknown_name
from assay.jobs.flow import Flow
from assay.jobs.step import MAIN, ColumnMaker, Columns, Outlets, Reasons, Rejecting, each_value
from assay.jobs.wiring import Wiring
from assay.sources.names import unique_names
from assay.values.conversion import filled_text
from assay.values.counted import as_text
from assay.values.normal.countries import normal_country

Form = tuple[str | None, ...]
Normaliser = Callable[[pa.RecordBatch], pa.Array]


class Standardiser(Rejecting):
    """A step that rewrites one column in a normal form, and can put its parts into new columns."""

    column: str
    """The column to work on. Missing cells stay as they are."""
    into: str | None = None
    """The new column. Without it, the cells change in place."""
    parts: dict[str, str] = pydantic.Field(default_factory=dict)
    """A new column for each part that you want, as in `{PART: COLUMN}`."""
    otherwise: Literal["reject", "empty", "keep"] = "reject"  # type: ignore[assignment]
    """For a cell that it cannot be sure of: send the row, with a `reason`, to the outlet `rejected` (the job stops if
    no step reads that); empty the cell; or keep it as it is."""
    WANTED: ClassVar[str]
    """What a cell must be, such as `an email address`. It completes the reason of a rejected row."""
    FORM: ClassVar[type[Form]]
    """The named tuple that `normal` returns. Its fields are the parts that users can ask for."""

    def normal(self, text: str) -> Form | None:
        """Returns the parts of a value, or None if it cannot be recognised for certain."""
        raise NotImplementedError

    def shown(self) -> str:
        """Names the part that replaces the cell."""
        return "text"

    @classmethod
    def form_type(cls) -> pa.StructType:
        return pa.struct([(part, pa.string()) for part in typing.get_type_hints(cls.FORM)])

    def normaliser(self, rows: Flow, column: str) -> Normaliser:
        normalise = each_value(self.normal, self.form_type())
        return lambda batch: normalise(filled_text(batch[column]))

    def build(self, wiring: Wiring) -> Outlets:
        return {MAIN: self.transformed(wiring.input, wiring)} if self.otherwise == "keep" else super().build(wiring)

    def watched(self, rows: Flow, made: list[str]) -> dict[str, str]:
        return {made[0]: rows.column(self.column)}

    def advice(self) -> str:
        return "To leave such cells as they are, set `otherwise: keep`."

    def kernel(self, rows: Flow, wiring: Wiring) -> ColumnMaker:
        column = rows.column(self.column)
        known = self.form_type().names
        for part in self.parts:
            if part not in known:
                raise MistakeError(unknown_name("part", part, known), "parts")
        target = self.into or column
        targets = [target, *self.parts.values()]
        if unique_names(targets) != targets:
            raise MistakeError("Each part needs a column of its own.", "parts")
        normalise = self.normaliser(rows, column)

        def standardise(batch: pa.RecordBatch) -> Columns:
            cells = as_text(batch[column])
            made = dict(zip(known, normalise(batch).flatten(), strict=True))
            kept = cells if self.otherwise == "keep" else pc.if_else(filled_text(cells).is_null(), cells, None)
            parts = {name: made[part] for part, name in self.parts.items()}
            return {target: pc.coalesce(made[self.shown()], kept), **parts}

        return standardise

    def reasons(self, rows: Flow) -> Reasons:
        column = rows.column(self.column)
        target = rows.find(self.into or column) or self.into
        reason = f"A cell of {column!r} is not {self.WANTED}."
        return lambda before, after: pc.if_else(
            pc.and_(filled_text(before[column]).is_valid(), after[target].is_null()), reason, None
        )


class LocalStandardiser(Standardiser):
    """A standardiser of values that are read differently in each country. Subclasses define `normal_in`."""

    country: str | None = None
    """The country of all rows, or of those whose `country_column` is empty."""
    country_column: str | None = None
    """A column with each row's country, as a code or a name."""

    def normal_in(self, text: str, country: str | None) -> Form | None:
        raise NotImplementedError

    def advice(self) -> str:
        if self.country or self.country_column:
            return super().advice()
        return f"If the cells name no country, set `country` or `country_column`. {super().advice()}"

    def normaliser(self, rows: Flow, column: str) -> Normaliser:
        if self.country and not normal_country(self.country):
            raise MistakeError(f"{self.country!r} is no country. Give a code such as US or DE.", "country")
        countries = self.country_column and rows.column(self.country_column)

        def normal_pair(pair: str) -> Form | None:
            country, _, text = pair.partition(":")
            return self.normal_in(text, country or None)

        # Each cell is prefixed with its country, as in `DE:030 1234`, so that Python sees each distinct pair once.
        code_of = each_value(_country_code)
        normalise = each_value(normal_pair, self.form_type())

        def by_country(batch: pa.RecordBatch) -> pa.Array:
            named = filled_text(batch[countries]) if countries else pa.nulls(len(batch), pa.string())
            codes = code_of(named.fill_null(self.country or ""))
            return normalise(pc.binary_join_element_wise(codes, filled_text(batch[column]), ":"))

        return by_country


def _country_code(name: str) -> str:
    country = normal_country(name)
    return country.alpha2 if country else ""
