"""The zip archive that holds the parts of an xlsx, xlsb or ods workbook."""

import contextlib
import io
import posixpath
import shutil
import struct
import zipfile
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import IO, BinaryIO
from xml.etree import ElementTree

from assay import reach

BLOCK_BYTES = 1 << 20
_ENCRYPTED = 1
_SIZES_FOLLOW = 8
_LOCAL_HEADER = struct.Struct("<6x4H3I")
"""The flags, method, time and date of a part, and then its checksum and its two sizes."""


class Archive:
    """A workbook's parts. Names are matched as Excel does it: in any letter case, and with either kind of slash."""

    def __init__(self, path: Path) -> None:
        self._path = path
        with reach.open_file(path) as file, zipfile.ZipFile(file) as archive:
            self._entries = {part_key(entry.filename): entry for entry in archive.infolist()}

    def __contains__(self, name: str) -> bool:
        return part_key(name) in self._entries

    @property
    def unpacked_bytes(self) -> int:
        return sum(entry.file_size for entry in self._entries.values())

    @property
    def is_encrypted(self) -> bool:
        return any(entry.flag_bits & _ENCRYPTED for entry in self._entries.values())

    def headers_agree(self) -> bool:
        """Whether the header before each part says the same as the part's entry in the archive's directory."""
        with reach.open_file(self._path) as file:
            for entry in self._entries.values():
                file.seek(entry.header_offset)
                *own, crc, packed, unpacked = _LOCAL_HEADER.unpack(file.read(_LOCAL_HEADER.size))
                year, month, day, hour, minute, second = entry.date_time
                time = hour << 11 | minute << 5 | second // 2  # as DOS packed them
                date = (year - 1980) << 9 | month << 5 | day
                if own != [entry.flag_bits, entry.compress_type, time, date]:
                    return False
                is_deferred = entry.flag_bits & _SIZES_FOLLOW
                if not is_deferred and (crc, packed, unpacked) != (entry.CRC, entry.compress_size, entry.file_size):
                    return False
        return True

    @contextlib.contextmanager
    def open(self, name: str) -> Iterator[IO[bytes]]:
        """A part that the workbook lacks is empty."""
        if name not in self:
            yield io.BytesIO()
            return
        entry = self._entries[part_key(name)]
        with reach.open_file(self._path) as file, zipfile.ZipFile(file) as archive, archive.open(entry) as part:
            yield part

    def read(self, name: str) -> bytes:
        with self.open(name) as part:
            return part.read()

    def blocks(self, name: str) -> Iterator[bytes]:
        with self.open(name) as part:
            while block := part.read(BLOCK_BYTES):
                yield block

    def sizes(self) -> dict[str, int]:
        """Gives the unpacked bytes of each part, in the archive's order."""
        return {entry.filename: entry.file_size for entry in self._entries.values() if not entry.is_dir()}

    def main(self) -> str:
        """Names the part that lists an Office workbook's sheets. Excel's name for it is usual, but not required."""
        relations = ElementTree.fromstring(self.read("_rels/.rels") or b"<none/>")
        named = (each.get("Target", "") for each in relations if each.get("Type", "").endswith("/officeDocument"))
        return next((part_key(name) for name in (*named, "xl/workbook.xml", "xl/workbook.bin") if name in self), "")

    def beside_main(self, name: str) -> str:
        return posixpath.join(posixpath.dirname(self.main()), name)

    def related(self, name: str) -> dict[str, str]:
        """Names the parts that this part refers to, by the ids that it uses."""
        folder, file = posixpath.split(name)
        relations = ElementTree.fromstring(self.read(f"{folder}/_rels/{file}.rels"))
        targets = {relation.get("Id", ""): relation.get("Target", "") for relation in relations}
        return {
            key: target if target.startswith(f"{folder}/") else posixpath.join(folder, target)
            for key, target in targets.items()
        }

    def repack(self, file: BinaryIO, replaced: Mapping[str, Iterable[bytes]]) -> None:
        """Writes the parts to a new archive, some with other content."""
        contents = {part_key(name): content for name, content in replaced.items()}
        with zipfile.ZipFile(file, "w") as archive:
            for key, entry in self._entries.items():
                with self.open(key) as part, archive.open(entry.filename, "w", force_zip64=True) as target:
                    if key in contents:
                        target.writelines(contents[key])
                    else:
                        shutil.copyfileobj(part, target)


def part_key(name: str) -> str:
    return posixpath.normpath(name.replace("\\", "/")).lstrip("/").lower()
