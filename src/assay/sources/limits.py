"""Input past these limits is refused. They stand well above real use."""

MAX_LINE_BYTES = 16 << 20
MAX_COLUMNS = 20_000
MAX_JSON_DEPTH = 64
MAX_UNPACKED_RATIO = 1_000
"""A compressed file may unpack to this many times its size, or to `ALWAYS_UNPACKED_BYTES` if that is more."""
ALWAYS_UNPACKED_BYTES = 256 << 20
