"""Objects on S3, or on storage that speaks its protocol, as the readers' paths."""

import contextlib
import errno
import fnmatch
import functools
import io
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import PurePosixPath
from types import SimpleNamespace
from typing import BinaryIO, Self

import pyarrow as pa
from pyarrow import fs

from assay.errors import AssayError

_BUFFER_BYTES = 128 << 10
_WAY_OUT = "Check AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY, AWS_REGION and AWS_ENDPOINT_URL."


@functools.cache
def _connect(endpoint: str | None, region: str) -> fs.S3FileSystem:
    """Each machine finds its own credentials, where the AWS tools do. So none travel with a task."""
    return fs.S3FileSystem(endpoint_override=endpoint, region=region)


@dataclass(frozen=True, order=True)
class S3Path:
    """As much of `pathlib.Path` as reading needs."""

    key: PurePosixPath
    """It starts with the bucket."""
    endpoint: str | None
    region: str
    _listed: tuple[fs.FileType, int] | None = field(default=None, compare=False)
    """Its kind and size, if a listing has told them."""

    @classmethod
    def of(cls, url: str) -> Self:
        key = PurePosixPath(url.partition("://")[2])
        if not key.parts or not re.fullmatch(r"[\w.-]+", key.parts[0]):
            raise AssayError("Write an S3 source as s3://bucket/key, and give credentials in the AWS variables.")
        endpoint = os.environ.get("AWS_ENDPOINT_URL_S3") or os.environ.get("AWS_ENDPOINT_URL")
        path = cls(key, endpoint, os.environ.get("AWS_REGION") or os.environ.get("AWS_DEFAULT_REGION") or "")
        if path.region:
            return path
        with path._explained():
            return replace(path, region="us-east-1" if endpoint else fs.resolve_s3_region(key.parts[0]))

    def __str__(self) -> str:
        return f"s3://{self.key}"

    def __truediv__(self, name: str) -> Self:
        return replace(self, key=self.key / name, _listed=None)

    @property
    def filesystem(self) -> fs.S3FileSystem:
        return _connect(self.endpoint, self.region)

    @property
    def name(self) -> str:
        return self.key.name

    @property
    def suffix(self) -> str:
        return self.key.suffix

    @property
    def parts(self) -> tuple[str, ...]:
        return self.key.parts

    @property
    def parent(self) -> Self:
        return replace(self, key=self.key.parent, _listed=None)

    def resolve(self) -> Self:
        return self

    @functools.cached_property
    def _info(self) -> tuple[fs.FileType, int]:
        if self._listed:
            return self._listed
        with self._explained():
            info = self.filesystem.get_file_info(str(self.key))
        return info.type, info.size

    def is_dir(self) -> bool:
        return bool(self._info[0] == fs.FileType.Directory)

    def is_file(self) -> bool:
        return bool(self._info[0] == fs.FileType.File)

    def stat(self) -> SimpleNamespace:
        return SimpleNamespace(st_size=self._info[1])

    def iterdir(self) -> list[Self]:
        with self._explained():
            entries = self.filesystem.get_file_info(fs.FileSelector(str(self.key)))
        return [replace(self, key=PurePosixPath(each.path), _listed=(each.type, each.size)) for each in entries]

    def matches(self) -> list[Self]:
        """What the path names if it is taken as a pattern."""
        at = next((at for at, part in enumerate(self.parts) if re.search(r"[*?[]", part)), 0)
        start = replace(self, key=PurePosixPath(*self.parts[:at]), _listed=None)
        return sorted(set(start._below(self.parts[at:]))) if at else []

    def _below(self, patterns: tuple[str, ...]) -> Iterator[Self]:
        if not patterns:
            yield self
        elif self.is_dir():
            first, others = patterns[0], patterns[1:]
            yield from self._below(others) if first == "**" else ()
            for entry in self.iterdir():
                if fnmatch.fnmatchcase(entry.name, first) and (first[0] == "." or entry.name[0] != "."):
                    yield from entry._below(patterns if first == "**" else others)

    def open_native(self) -> pa.NativeFile:
        with self._explained():
            return self.filesystem.open_input_file(str(self.key))

    def open(self, mode: str) -> BinaryIO:
        return io.BufferedReader(_Raw(self), _BUFFER_BYTES)

    @contextlib.contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (OSError, pa.ArrowInvalid) as error:
            if getattr(error, "errno", None) == errno.ENOENT:
                raise AssayError(f"There is no file or folder {self}.") from None
            cause = str(error).rpartition("AWS Error ")[2].partition("\n")[0].rstrip(".")
            raise AssayError(f"Cannot read {self} ({cause}). {_WAY_OUT}") from None


class _Raw(io.RawIOBase):
    """Arrow refuses to seek past the end, which files allow."""

    def __init__(self, path: S3Path) -> None:
        self._path, self._file, self._position = path, path.open_native(), 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._file.size())[whence]
        return self._position

    def readinto(self, buffer: memoryview) -> int:  # type: ignore[override]
        with self._path._explained():
            data = self._file.read_at(len(buffer), self._position) if self._position < self._file.size() else b""
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)
