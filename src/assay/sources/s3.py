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
from typing import Any, BinaryIO, Self

import pyarrow as pa
from pyarrow import fs

from assay.errors import AssayError, import_extra
from assay.sources.s3_client import WAY_OUT, RangedObject, refusal

_BUFFER_BYTES = 128 << 10
_OWN_REGION = re.compile(r"the bucket is located in '([\w-]+)'")
_ODD_KEYS = "A key on S3 with //, /./ or /../ in it"


@functools.cache
def _connect(endpoint: str | None, region: str) -> fs.S3FileSystem:
    """Each machine finds its own credentials, where the AWS tools do. So none travel with a task."""
    return fs.S3FileSystem(endpoint_override=endpoint, region=region)


@functools.cache
def _boto3_client(endpoint: str | None, region: str) -> Any:
    return import_extra("boto3", "s3", _ODD_KEYS).Session().client("s3", endpoint_url=endpoint, region_name=region)


@dataclass(frozen=True, order=True)
class S3Path:
    """As much of `pathlib.Path` as reading needs."""

    parts: tuple[str, ...]
    """The bucket, and what lies between the key's slashes. Unlike in a path, an empty part counts."""
    endpoint: str | None
    region: str
    _listed: tuple[fs.FileType, int] | None = field(default=None, compare=False)
    """Its kind and size, if a listing has told them."""

    @classmethod
    def of(cls, url: str) -> Self:
        parts = tuple(url.partition("://")[2].removesuffix("/").split("/"))
        if not re.fullmatch(r"[\w.-]+", parts[0]):
            raise AssayError("Write an S3 source as s3://bucket/key, and give credentials in the AWS variables.")
        endpoint = os.environ.get("AWS_ENDPOINT_URL_S3") or os.environ.get("AWS_ENDPOINT_URL")
        path = cls(parts, endpoint, os.environ.get("AWS_REGION") or os.environ.get("AWS_DEFAULT_REGION") or "")
        if not path.region:
            with path._explained():
                path = replace(path, region="us-east-1" if endpoint else fs.resolve_s3_region(parts[0]))
        try:
            path.is_file()
        except AssayError as error:  # the AWS tools follow a redirection to another region, but Arrow only reports it
            if not (own := _OWN_REGION.search(str(error))):
                raise
            return replace(path, region=own[1])
        return path

    def __str__(self) -> str:
        return f"s3://{self.key}"

    def __truediv__(self, name: str) -> Self:
        return replace(self, parts=(*self.parts, *name.split("/")), _listed=None)

    @property
    def filesystem(self) -> fs.S3FileSystem:
        return _connect(self.endpoint, self.region)

    @property
    def name(self) -> str:
        return self.parts[-1]

    @property
    def suffix(self) -> str:
        return PurePosixPath(self.name).suffix

    @property
    def key(self) -> str:
        """It starts with the bucket, as Arrow wants it."""
        return "/".join(self.parts)

    @property
    def parent(self) -> Self:
        return replace(self, parts=self.parts[:-1], _listed=None)

    def resolve(self) -> Self:
        return self

    @functools.cached_property
    def _info(self) -> tuple[fs.FileType, int]:
        if self._listed:
            return self._listed
        if self._is_odd:
            return self._odd_info()
        with self._explained():
            info = self.filesystem.get_file_info(self.key)
        return info.type, info.size

    def is_dir(self) -> bool:
        return bool(self._info[0] == fs.FileType.Directory)

    def is_file(self) -> bool:
        return bool(self._info[0] == fs.FileType.File)

    def stat(self) -> SimpleNamespace:
        return SimpleNamespace(st_size=self._info[1])

    def iterdir(self) -> list[Self]:
        if self._is_odd:
            entries = self._odd_entries()
        else:
            with self._explained():
                infos = self.filesystem.get_file_info(fs.FileSelector(self.key))
            # Arrow lists a folder with an empty name under its parent's path.
            entries = [(each.path[len(self.key) + 1 :], each.type, each.size) for each in infos]
        return [replace(self, parts=(*self.parts, name), _listed=(kind, size)) for name, kind, size in entries]

    def matches(self) -> list[Self]:
        """What the path names if it is taken as a pattern."""
        at = next((at for at, part in enumerate(self.parts) if re.search(r"[*?[]", part)), 0)
        start = replace(self, parts=self.parts[:at], _listed=None)
        return sorted(set(start._below(self.parts[at:]))) if at else []

    def _below(self, patterns: tuple[str, ...]) -> Iterator[Self]:
        if not patterns:
            yield self
        elif self.is_dir():
            first, others = patterns[0], patterns[1:]
            yield from self._below(others) if first == "**" else ()
            for entry in self.iterdir():
                if fnmatch.fnmatchcase(entry.name, first) and (first[:1] == "." or entry.name[:1] != "."):
                    yield from entry._below(patterns if first == "**" else others)

    def open_native(self) -> pa.NativeFile:
        if self._is_odd:
            place = {"Bucket": self.parts[0], "Key": "/".join(self.parts[1:])}
            return pa.PythonFile(RangedObject(self._client, place, self._info[1]), "r")
        with self._explained():
            return self.filesystem.open_input_file(self.key)

    def open(self, mode: str) -> BinaryIO:
        return io.BufferedReader(_Raw(self), _BUFFER_BYTES)

    @property
    def _is_odd(self) -> bool:
        """Arrow refuses or rewrites such a key, although S3 allows it."""
        return not {"", ".", ".."}.isdisjoint(self.parts)

    @property
    def _client(self) -> Any:
        return _boto3_client(self.endpoint, self.region)

    def _odd_info(self) -> tuple[fs.FileType, int]:
        key = "/".join(self.parts[1:])
        with self._explained():  # of the keys that begin so, this one comes first
            found = self._client.list_objects_v2(Bucket=self.parts[0], Prefix=key, MaxKeys=1).get("Contents")
        if self.name and found and found[0]["Key"] == key:
            return fs.FileType.File, found[0]["Size"]
        return fs.FileType.Directory if found and self._odd_entries() else fs.FileType.NotFound, 0

    def _odd_entries(self) -> list[tuple[str, fs.FileType, int]]:
        prefix, entries = "/".join(self.parts[1:]) + "/", []
        with self._explained():
            pages = self._client.get_paginator("list_objects_v2")
            for page in pages.paginate(Bucket=self.parts[0], Prefix=prefix, Delimiter="/"):
                for folder in page.get("CommonPrefixes", ()):
                    entries.append((folder["Prefix"][len(prefix) : -1], fs.FileType.Directory, 0))
                for file in page.get("Contents", ()):
                    if name := file["Key"][len(prefix) :]:  # one with no name only marks the folder
                        entries.append((name, fs.FileType.File, file["Size"]))
        return entries

    @contextlib.contextmanager
    def _explained(self) -> Iterator[None]:
        boto3_errors: tuple[type[Exception], ...] = ()
        if self._is_odd:
            errors = import_extra("botocore.exceptions", "s3", _ODD_KEYS)
            boto3_errors = (errors.BotoCoreError, errors.ClientError)
        try:
            yield
        except boto3_errors as error:
            raise refusal(f"read {self}", error) from None
        except (OSError, pa.ArrowInvalid) as error:
            if getattr(error, "errno", None) == errno.ENOENT:
                raise AssayError(f"There is no file or folder {self}.") from None
            cause = str(error).rpartition("AWS Error ")[2].partition("\n")[0].rstrip(".")
            raise AssayError(f"Cannot read {self} ({cause}). {WAY_OUT}") from None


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
