"""Files as UTF-8 text, whatever their compression and encoding."""

import codecs
import contextlib
import io
import lzma
import re
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import pyarrow as pa

from assay.errors import AssayError
from assay.sources import limits
from assay.sources.model import ReadContext, ReadLog

CHUNK_BYTES = 4 << 20
_ENCODING_SAMPLE_BYTES = 64 << 10
_COMPRESSIONS = {b"\x1f\x8b": "gzip", b"\x28\xb5\x2f\xfd": "zstd", b"BZh91AY&SY": "bz2", b"\xfd7zXZ\x00": "xz"}
_BEYOND_ASCII = re.compile(rb"[\x80-\xff]")
_UTF8_SEQUENCE = re.compile(rb"[\xc2-\xdf][\x80-\xbf]|[\xe0-\xef][\x80-\xbf]{2}")


def compression_of(start: bytes) -> str | None:
    start = re.sub(rb"^BZh[1-9]", b"BZh9", start)  # the digit is bzip2's block size
    return next((name for magic, name in _COMPRESSIONS.items() if start.startswith(magic)), None)


def utf8_chunks(path: Path, context: ReadContext, log: ReadLog) -> Iterator[bytes]:
    """The file's text, without a byte order mark. Chunks are never empty, and most end at the end of a line."""
    encoding = context.options.encoding and _codec_name(context.options.encoding)
    log.reading.encoding = encoding or "utf-8"
    decoder = None
    for number, raw in enumerate(_unpacked_chunks(path, context, log)):
        # ASCII reads the same in every detected encoding but UTF-16, so the choice waits for other bytes.
        if not encoding and (not raw.isascii() or (number == 0 and b"\0" in raw[:64])):
            encoding = log.reading.encoding = _detect_encoding(path, raw, is_start=number == 0)
        if not encoding:
            yield raw
            continue
        decoder = decoder or codecs.getincrementaldecoder(encoding)()
        try:
            text = decoder.decode(raw)
        except UnicodeError as error:
            line = _line_of(path, context, chunk=number, offset=getattr(error, "start", 0))
            raise _encoding_error(path, f"line {line} is not valid {encoding}") from None
        if text := text.removeprefix("\ufeff") if number == 0 else text:
            yield text.encode()
    if decoder and decoder.getstate()[0]:
        raise _encoding_error(path, f"it ends in the middle of a {encoding} character, so it may be cut short")


def _codec_name(encoding: str) -> str:
    try:
        "".encode(encoding)
    except LookupError:
        raise AssayError(f"--encoding {encoding!r} is not known. Try utf-8, utf-16, cp1252 or cp1251.") from None
    return codecs.lookup(encoding).name


def _detect_encoding(path: Path, raw: bytes, *, is_start: bool) -> str:
    import charset_normalizer

    first = _BEYOND_ASCII.search(raw)
    start = 0 if not first or (is_start and b"\0" in raw[:64]) else raw.rfind(b"\n", 0, first.start()) + 1
    start = max(start, (first.start() if first else 0) - _ENCODING_SAMPLE_BYTES // 2) // 2 * 2
    end = start + _ENCODING_SAMPLE_BYTES
    while end < len(raw) and not raw[end - 2 : end].isascii():  # never cut a character in two
        end += 2
    sample = raw[start:end]
    if b"\0" in sample or sample.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        candidates = ["utf_8", "utf_16", "utf_16_le", "utf_16_be"]
    elif 4 * len(_UTF8_SEQUENCE.findall(sample)) > len(_BEYOND_ASCII.findall(sample)):
        candidates = ["utf_8"]  # as Windows-1252, UTF-8 with one stray byte would have all its accents garbled
    else:
        candidates = ["utf_8", "cp1252"]
    best = charset_normalizer.from_bytes(sample, cp_isolation=candidates, threshold=1.0).best()
    if best is None:
        raise _encoding_error(path, "it is not wholly UTF-8, UTF-16 or Windows-1252 text")
    return codecs.lookup(best.encoding).name


def _encoding_error(path: Path, cause: str) -> AssayError:
    return AssayError(f"Cannot read {path.name}: {cause}. If it is a text file, name its encoding with --encoding.")


def _line_of(path: Path, context: ReadContext, *, chunk: int, offset: int) -> int:
    """Reads the file again, so that files without a fault never pay for counting lines here."""
    line = 1
    for number, raw in enumerate(_unpacked_chunks(path, context, ReadLog())):
        if number == chunk:
            return line + raw.count(b"\n", 0, offset)
        line += raw.count(b"\n")
    return line


def _unpacked_chunks(path: Path, context: ReadContext, log: ReadLog) -> Iterator[bytes]:
    size, unpacked = path.stat().st_size, 0
    with path.open("rb") as file:
        log.reading.compression = compression = compression_of(file.peek(16)[:16])
        try:
            with _unpacking(file, compression) as stream:
                while raw := stream.read(CHUNK_BYTES):
                    raw += stream.readline(64 << 10)
                    unpacked += len(raw)
                    limits.check_unpacked(path.name, packed=file.tell(), unpacked=unpacked)
                    context.progress(f"Reading {path.name}", file.tell(), size)
                    yield raw
        except (OSError, EOFError, lzma.LZMAError) as error:
            if compression is None:
                raise
            raise AssayError(f"Cannot unpack {path.name}: it is damaged or cut short ({error}).") from None


def _unpacking(file: BinaryIO, compression: str | None) -> contextlib.AbstractContextManager[BinaryIO | lzma.LZMAFile]:
    if compression is None:
        return contextlib.nullcontext(file)
    if compression == "xz":
        return lzma.LZMAFile(file)
    return io.BufferedReader(pa.CompressedInputStream(file, compression))
