import re
from collections.abc import Callable

import pyarrow as pa
import pyarrow.compute as pc
import pydantic

from assay.documents import MistakeError
from assay.jobs.flow import Flow
from assay.jobs.step import EachColumn
from assay.jobs.wiring import Wiring


class ParseNumber(EachColumn):
    """Reads the number that a cell starts with, as a float: `12 kg` is 12, and `5%` is 0.05. A cell that starts with
    none becomes empty. `to-number` is stricter, and exact."""

    decimal_mark: str = pydantic.Field(".", min_length=1, max_length=1)
    """What starts the fraction."""
    group_mark: str = pydantic.Field(",", max_length=1)
    """Is passed over before the fraction, as white space is anywhere."""
    minus: str = pydantic.Field("-", min_length=1, max_length=1)
    """What starts a negative number."""
    default: pydantic.FiniteFloat | None = None
    """For cells that would be empty."""

    def converter(self, column: str, rows: Flow, wiring: Wiring) -> Callable[[pa.Array], pa.Array]:
        if self.decimal_mark == self.group_mark:
            raise MistakeError("The decimal mark and the group mark must differ.", "group_mark")
        kind, default = rows.schema.field(column).type, pa.scalar(self.default, pa.float64())
        if pa.types.is_boolean(kind):
            return lambda text: text.cast(pa.bool_()).cast(pa.float64()).fill_null(default)
        if pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind):
            return lambda text: text.cast(pa.float64()).fill_null(default)
        if pa.types.is_date(kind) or pa.types.is_timestamp(kind):  # milliseconds since 1970
            moment = pa.timestamp("us", getattr(kind, "tz", None))
            return lambda text: (
                pc.divide(text.cast(moment).cast(pa.int64()), 1000).cast(pa.float64()).fill_null(default)
            )

        def convert(text: pa.Array) -> pa.Array:
            encoded = text.dictionary_encode()
            return self._read(encoded.dictionary).take(encoded.indices).fill_null(default)

        return convert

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
