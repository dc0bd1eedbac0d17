"""Decodes variants, in which Parquet and Delta Lake store a value of any type."""

import pyarrow as pa

from assay.engine.connection import connect
from assay.errors import AssayError

_MEMORY = 1 << 30


def variant_json(encoded: pa.Array) -> pa.Array:
    """Returns the JSON text of each variant. A variant is given as the bytes of its metadata, then of its value.

    It has a connection of its own, since readers run where there is no engine, as in a cluster's tasks.
    """
    import duckdb

    if encoded.null_count == len(encoded):
        return pa.nulls(len(encoded), pa.string())
    try:
        with connect(threads=1, memory=_MEMORY, spill_to="") as database:
            database.register("variants", pa.table({"bytes": encoded}))
            decoded = database.sql("SELECT variant_bytes_to_variant(bytes)::JSON::VARCHAR FROM variants")
            return decoded.to_arrow_table().column(0).combine_chunks()
    except duckdb.Error:  # its message may quote the value
        raise AssayError("A column of variants holds a value that cannot be decoded. Export the data again.") from None
