import re

import pyarrow as pa
import pyarrow.compute as pc
import pydantic

from assay.documents import MistakeError
from assay.errors import AssayError
from assay.jobs.flow import Flow
from assay.jobs.notation import agreed_hints, typing_by
from assay.jobs.step import Converter, EachColumn
from assay.jobs.stream_checks import watch
from assay.jobs.wiring import Wiring
from assay.values.buffers import holds, matches, where
from assay.values.counted import Counted
from assay.values.numbers import same_unit, units_of

_SET_MARKS = "Set `decimal_mark` and `group_mark`, or use to-number."


class ParseNumberStep(EachColumn):
    """Reads the number that a cell starts with, as a float: `12 kg` is 12, and `5%` is 0.05. A cell that starts with
    none becomes empty. `to-number` is stricter, and exact. Unless it is `lossy`, the job stops at a column in several
    currencies, and at a cell that does not suit the marks, such as `1,5`, `1'234`, `10.50-` or `(10.50)`."""

    decimal_mark: str = pydantic.Field(".", min_length=1, max_length=1)
    """What starts the fraction."""
    group_mark: str = pydantic.Field(",", max_length=1)
    """The thousands mark. It is skipped before the fraction, as white space is anywhere."""
    minus: str = pydantic.Field("-", min_length=1, max_length=1)
    """What starts a negative number."""
    default: pydantic.FiniteFloat | None = None
    """The number for cells that would be empty."""

    def advice(self) -> str:
        return "No cell starts with a number. The step to-number also reads amounts such as $5."

    def converter(self, column: str, rows: Flow, wiring: Wiring) -> Converter:
        if self.decimal_mark == self.group_mark:
            raise MistakeError("The decimal mark and the group mark must differ.", "group_mark")
        kind = rows.type_of(column)
        default = pa.scalar(self.default, pa.float64())
        if pa.types.is_boolean(kind):
            return lambda text: text.cast(pa.bool_()).cast(pa.float64()).fill_null(default)
        if pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind):
            return lambda text: text.cast(pa.float64()).fill_null(default)
        if pa.types.is_date(kind) or pa.types.is_timestamp(kind):  # These become milliseconds since 1970.
            moment = pa.timestamp("us", getattr(kind, "tz", None))
            return lambda text: (
                pc.divide(text.cast(moment).cast(pa.int64()), 1000).cast(pa.float64()).fill_null(default)
            )

        if not self.lossy:
            self._refuse_misreading(column, rows, wiring)

        def convert(text: pa.Array) -> pa.Array:
            encoded = text.dictionary_encode()
            if not self.lossy and self._has_stray_group_mark(encoded.dictionary):
                raise AssayError(
                    f"A cell of {column!r} has {self.group_mark!r} where it cannot mark thousands. {_SET_MARKS}"
                )
            if not self.lossy and matches(encoded.dictionary, self._other_spellings()).any():
                raise AssayError(
                    f"A cell of {column!r} has a minus at its end, brackets, or another mark for thousands, which "
                    "this step would misread. Use to-number."
                )
            return self._read(encoded.dictionary).take(encoded.indices).fill_null(default)

        return convert

    def _refuse_misreading(self, column: str, rows: Flow, wiring: Wiring) -> None:
        hints = agreed_hints(rows, column)

        def judge_currencies(found: set[str]) -> None:
            if len(found) > 1:
                raise AssayError(f"The numbers of {column!r} are in different currencies ({', '.join(sorted(found))}).")

        def judge_marks() -> None:
            chosen = rows.part(wiring.when)
            if any(chosen.counted(column).map(_has_marks)) and typing_by(hints, chosen, column, "number").decimal_comma:
                raise AssayError(f"The numbers of {column!r} have decimal commas. {_SET_MARKS}")

        watch(rows, column, wiring, _currencies, judge_currencies)
        # Only the whole column tells whether the default marks suit it, so the rows are then stored first.
        if "decimal_mark" not in self.model_fields_set and hints.decimal_comma is not False:
            rows.before_rows(wiring.blamed(judge_marks))

    def _other_spellings(self) -> str:
        """Returns a pattern for the numbers that this step would misread: `10.50-`, `(10.50)` and `1'234.50`."""
        groups = "".join(mark for mark in "'’ \xa0\u202f" if mark not in (self.group_mark, self.decimal_mark))
        amount = r"\d[\d.,'’\pZ]*"
        grouped = rf"[+{re.escape(self.minus)}]?\d{{1,3}}[{groups}]\d{{3}}(?:\D.*)?"
        return rf"\s*(?:{amount}[-−–]|\(\p{{Sc}}?{amount}[\p{{Sc}}%]?\)|{grouped})\s*"

    def _has_stray_group_mark(self, text: pa.Array) -> bool:
        """Tells whether the group mark stands where it cannot mark thousands, as in `1,5` or `1.234,5`."""
        if not self.group_mark:
            return False
        point, group = re.escape(self.decimal_mark), re.escape(self.group_mark)
        start = rf"\s*[+{re.escape(self.minus)}]?"
        rest = rf"(?s:[^\d{group}].*|{group}(?:\D.*)?)?"
        is_grouped = matches(text, rf"{start}[1-9]\d*(?:{group}\d{{2,3}})*{group}\d{{3}}{rest}")
        return bool((matches(text, rf"{start}\d+(?:{point}\d+)*{group}\d(?s:.*)") & ~is_grouped).any())

    def _read(self, text: pa.Array) -> pa.Array:
        point, group, minus = map(re.escape, (self.decimal_mark, self.group_mark, self.minus))
        start = rf"^\+?(?P<sign>{minus})?(?P<whole>[\d{group}]*)(?:{point}(?P<fraction>\d*))?"
        pattern = start + r"(?P<exponent>E-?\d{1,3})?(?P<percent>%$)?"
        sign, whole, fraction, exponent, percent = pc.extract_regex(
            pc.replace_substring_regex(text, r"[\s\pZ]+", ""), pattern
        ).flatten()
        whole = pc.replace_substring(whole, self.group_mark, "") if self.group_mark else whole
        sign = pc.if_else(pc.equal(sign, ""), "0", "-0")
        numbers = pc.binary_join_element_wise(sign, whole, ".", fraction, "0", exponent, "").cast(pa.float64())
        numbers = pc.if_else(pc.equal(percent, ""), numbers, pc.divide(numbers, 100))
        has_digits = pc.or_(pc.not_equal(whole, ""), pc.not_equal(fraction, ""))
        return pc.if_else(pc.and_(has_digits, pc.is_finite(numbers)), numbers, None)


def _has_marks(values: Counted) -> bool:
    return holds(values.text, ",") or holds(values.text, ".")


def _currencies(cells: pa.Array) -> set[str]:
    amounts = where(cells, matches(cells, r"\s*[-+]?[\d.,' ]*\d\s?[^\d\s]{1,3}\s*"))
    return {same_unit(unit) for unit in units_of(amounts).dictionary.to_pylist()} - {"", "%"}
