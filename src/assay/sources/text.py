"""Reads files as UTF-8 text, whatever their compression and encoding."""

import codecs
import contextlib
import functools
import io
import itertools
import lzma
import re
from collections.abc import Callable, Iterable, Iterator
from typing import BinaryIO

import pyarrow as pa
import pyarrow.compute as pc

from assay.errors import AssayError
from assay.sources import limits
from assay.sources.model import ReadContext, ReadLog
from assay.sources.paths import AnyPath, open_binary
from assay.values.charsets import detect_encoding, is_wide

CHUNK_BYTES = 8 << 20
_LINE_SEARCH_BYTES = 64 << 10
_COMPRESSIONS = {b"\x1f\x8b": "gzip", b"\x28\xb5\x2f\xfd": "zstd", b"BZh91AY&SY": "bz2", b"\xfd7zXZ\x00": "xz"}


def compression_of(start: bytes) -> str | None:
    start = re.sub(rb"^BZh[1-9]", b"BZh9", start)  # the digit is bzip2's block size
    return next((name for magic, name in _COMPRESSIONS.items() if start.startswith(magic)), None)


def utf8_chunks(path: AnyPath, context: ReadContext, log: ReadLog) -> Iterator[bytes]:
    """Yields the file's text, without a byte order mark. Chunks are never empty, and most end with a line."""
    encoding = context.options.encoding and codec_name(context.options.encoding)
    log.reading.encoding = encoding or "utf-8"

    def line_of(chunk: int, offset: int) -> int:
        return 1 + line_feeds(unpacked_chunks(path, context, ReadLog()), chunk, offset)

    noted = functools.partial(note_encoding, log)
    yield from decoded(unpacked_chunks(path, context, log), path, encoding, noted, line_of, is_start=True)


def note_encoding(log: ReadLog, detected: str) -> None:
    log.reading.encoding = detected
    if not detected.startswith("utf"):
        name = re.sub(r"^cp(?=125)", "Windows-", detected)
        log.notes.append(f"The text is not UTF-8, and was read as {name}. If letters look wrong, pass --encoding.")


def decoded(
    chunks: Iterable[bytes],
    path: AnyPath,
    encoding: str | None,
    on_detection: Callable[[str], None],
    line_of: Callable[[int, int], int],
    *,
    is_start: bool,
) -> Iterator[bytes]:
    """Turns chunks of bytes into UTF-8, and detects their encoding if none is given.

    `is_start` says that they begin at the start of the file. For an error's message, `line_of` is given the number of a
    chunk and an offset in it, and returns the line that is there.
    """
    decoder = None
    for number, raw in enumerate(chunks):
        is_first = is_start and number == 0
        # ASCII reads the same in every detected encoding but UTF-16, so the choice waits for other bytes.
        if not encoding and (not raw.isascii() or (is_first and is_wide(raw))):
            if not (encoding := detect_encoding(raw, is_start=is_first)):
                raise _encoding_error(path, "it holds binary data, not text")
            on_detection(encoding)
        if not encoding:
            yield raw
            continue
        decoder = decoder or codecs.getincrementaldecoder(encoding)()
        starts_in_character = _is_in_character(decoder)
        try:
            text = decoder.decode(raw)
        except UnicodeError as error:
            line = line_of(number, getattr(error, "start", 0))
            raise _encoding_error(path, f"line {line} is not valid {encoding}") from None
        has_whole_characters = not starts_in_character and not _is_in_character(decoder)
        if encoding == "utf-8" and has_whole_characters and not text.startswith("\ufeff"):
            yield raw  # which saves encoding it again
            continue
        if is_first:
            text = text.removeprefix("\ufeff")
        if text:
            yield text.encode()
    if decoder and _is_in_character(decoder):
        raise _encoding_error(path, f"it ends in the middle of a {encoding} character, so it may be cut short")


def _is_in_character(decoder: codecs.IncrementalDecoder) -> bool:
    undecoded, _ = decoder.getstate()
    return bool(undecoded)


def whole_lines(chunks: Iterable[bytes], name: str) -> Iterator[bytes]:
    """Cuts the chunks anew, so that each ends with the end of a line."""
    rest = b""
    for chunk in chunks:
        chunk = rest + chunk
        # A final CR may be the first half of a CRLF.
        end = chunk.rfind(b"\n") + 1 or chunk.rfind(b"\r", 0, -1) + 1
        rest = chunk[end:]
        if len(rest) > limits.MAX_LINE_BYTES:
            raise line_too_long(name)
        if end:
            yield chunk[:end]
    if rest:
        yield rest + b"\n"


def line_too_long(name: str) -> AssayError:
    return AssayError(f"{name} has a line of more than {limits.MAX_LINE_BYTES >> 20} MiB, which is the limit.")


def text_lines(path: AnyPath, context: ReadContext, log: ReadLog) -> Iterator[pa.Array]:
    """Yields the file's lines without their ends, a chunk at a time."""
    for chunk in whole_lines(utf8_chunks(path, context, log), path.name):
        if b"\r" in chunk:
            chunk = chunk.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        yield pc.split_pattern(pa.array([chunk], pa.binary()), b"\n").flatten()[:-1].cast(pa.string())


def codec_name(encoding: str) -> str:
    try:
        "".encode(encoding)
    except LookupError:
        raise AssayError(f"--encoding {encoding!r} is not known. Try utf-8, utf-16, cp1252 or cp1251.") from None
    return codecs.lookup(encoding).name


def _encoding_error(path: AnyPath, cause: str) -> AssayError:
    return AssayError(f"Cannot read {path.name}: {cause}. If it is a text file, name its encoding with --encoding.")


def line_feeds(chunks: Iterable[bytes], chunk: int, offset: int) -> int:
    """Counts the line feeds before a place. The chunks are read again for it, so that sound files never pay for it."""
    read = enumerate(itertools.islice(chunks, chunk + 1))
    return sum(raw.count(b"\n", 0, offset if number == chunk else None) for number, raw in read)


def chunks_before(file: BinaryIO, end: int) -> Iterator[bytes]:
    """Yields the bytes from the file's position up to the offset `end`."""
    while file.tell() < end and (raw := _next_chunk(file, can_seek=True, most=end - file.tell())):
        yield raw


def unpacked_chunks(path: AnyPath, context: ReadContext, log: ReadLog) -> Iterator[bytes]:
    """Yields the file's bytes, unpacked if it is compressed, and reports the progress."""
    unpacked = 0
    with open_binary(path) as file:
        size = path.stat().st_size
        log.reading.compression = compression = compression_of(file.read(16))
        file.seek(0)
        try:
            with _unpacking(file, compression) as stream:
                while raw := _next_chunk(stream, can_seek=compression is None):
                    unpacked += len(raw)
                    limits.check_unpacked(path.name, packed=file.tell(), unpacked=unpacked)
                    context.progress(f"Reading {path.name}", file.tell(), size)
                    yield raw
        except (OSError, EOFError, lzma.LZMAError) as error:
            if compression is None:
                raise
            raise AssayError(f"Cannot unpack {path.name}: it is damaged or cut short ({error}).") from None


def _next_chunk(stream: BinaryIO | lzma.LZMAFile, *, can_seek: bool, most: int = 2 * CHUNK_BYTES) -> bytes:
    if not can_seek:
        return stream.read(CHUNK_BYTES) + stream.readline(_LINE_SEARCH_BYTES)
    start = stream.tell()  # looking ahead for the line's end saves a copy of every byte
    stream.seek(start + CHUNK_BYTES)
    size = CHUNK_BYTES + len(stream.readline(_LINE_SEARCH_BYTES))
    stream.seek(start)
    return stream.read(min(size, most))


def _unpacking(file: BinaryIO, compression: str | None) -> contextlib.AbstractContextManager[BinaryIO | lzma.LZMAFile]:
    if compression is None:
        return contextlib.nullcontext(file)
    if compression == "xz":
        return lzma.LZMAFile(file)
    return io.BufferedReader(pa.CompressedInputStream(file, compression))
