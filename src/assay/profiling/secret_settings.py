"""Tables of settings, in which a row names its secret: `db_password` under `name`, and the password under `value`."""

import pyarrow as pa
import pyarrow.compute as pc

from assay.engine import Engine, Table
from assay.values.classes.model import compiled, header_words
from assay.values.classes.secret_names import STEMS, is_secret
from assay.values.conversion import filled_text

_NAME_WORDS = {"name", "key", "setting", "option", "parameter", "param", "property", "variable", "attribute"}
_VALUE_WORDS = {"value", "val"}


def holds_secret_settings(engine: Engine, table: Table, column: str) -> bool:
    """Tells whether this is a column of settings' values in which some row holds a secret."""
    if not may_hold_settings(column):
        return False
    names = [field.name for field in table.schema if pa.types.is_string(field.type) and may_name_settings(field.name)]
    return any(any(engine.gather(table.select([name, column]), _names_a_secret)) for name in names)


def may_hold_settings(column: str) -> bool:
    """The mask of such a column depends on those that may name settings, so they must be read with it."""
    return _ends_in(column, _VALUE_WORDS)


def may_name_settings(column: str) -> bool:
    return _ends_in(column, _NAME_WORDS)


def _ends_in(header: str, words: set[str]) -> bool:
    return not words.isdisjoint(header_words(header)[-1:])


def _names_a_secret(batch: pa.RecordBatch) -> bool:
    """Judges each name in the batch's first column by the first value that it has in the second."""
    names, values = batch.columns
    distinct = names.unique()
    suspects = distinct.filter(pc.match_substring_regex(distinct, STEMS, ignore_case=True))
    pairs = pa.table({"name": names, "value": filled_text(values)}).filter(pc.is_in(names, suspects))
    firsts = pairs.drop_null().group_by("name", use_threads=False).aggregate([("value", "first")])
    return any(map(_is_secret_setting, firsts["name"].to_pylist(), firsts["value_first"].to_pylist()))


def _is_secret_setting(name: str, value: str) -> bool:
    # A product called "The Secret" may have a value too, but that is a number.
    is_number = compiled(r"[\W\d]*").fullmatch(value)
    return is_secret(name, [value.strip()]) and ("passw" in name.lower() or not is_number)
