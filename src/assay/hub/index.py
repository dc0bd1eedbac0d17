"""From keys to the members that have them.

An entry is a key in its upper 32 bits and a member in the lower. A segment is sorted entries, cut into pages by their
first bits. A load adds a segment, so that it writes little, and like-sized ones merge, so that there are few.
"""

from collections.abc import Iterable

import numpy as np

from assay.hub.members import LISTED, listed
from assay.hub.store import Hub
from assay.values.buffers import Bools, Hashes, Ints

_PAGE_ENTRIES, _SEGMENT_ENTRIES = 128, 1 << 25
_LOWER = np.uint64(0xFFFFFFFF)
_STORED = np.dtype("<u8")


def entries_of(keys: Hashes, members: Ints) -> Hashes:
    """`keys` has a row for each kind of key, and zeros where a member has none."""
    entries: Hashes = (keys | members.astype(np.uint64))[keys != 0]
    return entries


class Postings:
    """What the index holds for some keys. Each key's members are in order."""

    def __init__(self, hub: Hub, keys: Hashes) -> None:
        keys = keys[keys != 0]
        parts = (_read(hub, number, _pages_of(keys, bits)) for number, bits, _ in hub.state.segments)
        self.entries = np.sort(np.concatenate([keys[:0], *parts]), kind="stable")

    def spans(self, keys: Hashes) -> tuple[Ints, Ints]:
        """Where each key's entries end, and how many they are."""
        ends = self.entries.searchsorted(keys | _LOWER, side="right")
        return ends, (ends - self.entries.searchsorted(keys)) * (keys != 0)

    def just_before(self, keys: Hashes, members: Ints, most: int) -> tuple[Ints, Ints]:
        """As `spans`, for at most so many entries of each key that come just before the member's own."""
        ends = self.entries.searchsorted(keys | members.astype(np.uint64))
        return ends, (ends - self.entries.searchsorted(keys)).clip(max=most) * (keys != 0)

    def members(self, ends: Ints, counts: Ints) -> Ints:
        """As many as are counted before each of the ends."""
        places = np.repeat(ends - counts.cumsum(), counts) + np.arange(counts.sum())
        members: Ints = (self.entries[places] & _LOWER).astype(np.int64)
        return members

    def hold(self, keys: Hashes, members: Ints) -> Bools:
        wanted = keys | members.astype(np.uint64)
        found: Bools = self.entries.searchsorted(wanted, side="right") > self.entries.searchsorted(wanted)
        return found


def add(hub: Hub, entries: Hashes) -> None:
    segments, parts, size = hub.state.segments, [entries], len(entries)
    while segments and segments[-1][2] <= min(2 * size, _SEGMENT_ENTRIES - size):
        number, _, count = segments.pop()
        pages = hub.run("DELETE FROM postings WHERE page >= :first RETURNING entries", first=number << 32)
        parts.append(np.frombuffer(b"".join(page for (page,) in pages), _STORED))
        size += count
    if size:
        entries, bits = np.concatenate(parts), (size // _PAGE_ENTRIES).bit_length()
        entries.sort()
        _write(hub, len(segments), bits, entries, np.arange(1 << bits))
        segments.append([len(segments), bits, len(entries)])


def discard(hub: Hub, entries: Hashes) -> None:
    for segment in hub.state.segments:
        number, bits, _ = segment
        held = _read(hub, number, _pages_of(entries, bits))
        is_gone = np.isin(held, entries)
        _write(hub, number, bits, held[~is_gone], _pages_of(held[is_gone], bits))
        segment[2] -= int(is_gone.sum())


def rebuild(hub: Hub, batches: Iterable[Hashes]) -> None:
    hub.run("DELETE FROM postings")
    hub.state.segments, waiting = [], [np.zeros(0, np.uint64)]
    for entries in batches:
        waiting.append(entries)
        if sum(map(len, waiting)) >= _SEGMENT_ENTRIES:
            add(hub, np.concatenate(waiting))
            del waiting[1:]
    add(hub, np.concatenate(waiting))


def _page(entries: Hashes, bits: int) -> Ints:
    return (entries >> np.uint64(32) >> np.uint64(32 - bits)).view(np.int64)


def _pages_of(entries: Hashes, bits: int) -> Ints:
    return np.unique(_page(entries, bits))


def _read(hub: Hub, segment: int, pages: Ints) -> Hashes:
    query = f"SELECT entries FROM postings WHERE page IN {LISTED} ORDER BY page"
    return np.frombuffer(b"".join(page for (page,) in hub.run(query, numbers=listed(segment << 32 | pages))), _STORED)


def _write(hub: Hub, segment: int, bits: int, entries: Hashes, pages: Ints) -> None:
    """The entries are sorted, and include all of these pages'."""
    own, data = _page(entries, bits), entries.astype(_STORED, copy=False).view(np.uint8).data
    spans = (8 * own.searchsorted(pages)).tolist(), (8 * own.searchsorted(pages, side="right")).tolist()
    rows = zip((segment << 32 | pages).tolist(), map(data.__getitem__, map(slice, *spans)), strict=True)
    hub.database.executemany("REPLACE INTO postings VALUES (?, ?)", rows)
