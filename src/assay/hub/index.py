"""The index from keys to the members that have them. A key is a hash of a blocking bucket, or of a searched value.

An entry is one integer, with a key in its upper 32 bits and a member's number in the lower. A segment is a sorted run
of entries, cut into pages by their first bits. Each load adds a segment, so that it writes little, and segments of like
size are merged, so that a look-up has few to read.
"""

from collections.abc import Iterable

import numpy as np

from assay.hub.members import LISTED, listed
from assay.hub.store import Hub, Segment
from assay.values.buffers import Bools, Hashes, Ints

_PAGE_ENTRIES = 128
"""A page has at most this many entries on average."""
_SEGMENT_ENTRIES = 1 << 25
"""Segments are not merged beyond this size, since merging sorts them in memory."""
_LOWER = np.uint64(0xFFFFFFFF)
_STORED = np.dtype("<u8")


def entries_of(keys: Hashes, members: Ints) -> Hashes:
    """Returns the members' entries. `keys` has a row for each kind of key, with 0 where a member has none."""
    entries: Hashes = (keys | members.astype(np.uint64))[keys != 0]
    return entries


class Postings:
    """The index's entries for some keys, read into memory. Each key's members are in the order of their numbers."""

    def __init__(self, hub: Hub, keys: Hashes) -> None:
        keys = keys[keys != 0]
        parts = (_read(hub, segment.number, _pages_of(keys, segment.bits)) for segment in hub.state.segments)
        self.entries = np.sort(np.concatenate([keys[:0], *parts]), kind="stable")

    def spans(self, keys: Hashes) -> tuple[Ints, Ints]:
        """Returns where each key's entries end, and how many there are."""
        ends = self.entries.searchsorted(keys | _LOWER, side="right")
        return ends, (ends - self.entries.searchsorted(keys)) * (keys != 0)

    def just_before(self, keys: Hashes, members: Ints, most: int) -> tuple[Ints, Ints]:
        """Returns spans like `spans`, of up to `most` entries of each key that precede the given member's."""
        ends = self.entries.searchsorted(keys | members.astype(np.uint64))
        return ends, (ends - self.entries.searchsorted(keys)).clip(max=most) * (keys != 0)

    def members(self, ends: Ints, counts: Ints) -> Ints:
        """Returns the members in these spans, one span after another."""
        places = np.repeat(ends - counts.cumsum(), counts) + np.arange(counts.sum())
        members: Ints = (self.entries[places] & _LOWER).astype(np.int64)
        return members

    def hold(self, keys: Hashes, members: Ints) -> Bools:
        """Returns whether each member has the key beside it."""
        wanted = keys | members.astype(np.uint64)
        found: Bools = self.entries.searchsorted(wanted, side="right") > self.entries.searchsorted(wanted)
        return found


def add(hub: Hub, entries: Hashes) -> None:
    """Adds a segment with these entries. It absorbs each newest segment that is at most twice as large."""
    segments = hub.state.segments
    parts = [entries]
    size = len(entries)
    while segments and segments[-1].entries <= min(2 * size, _SEGMENT_ENTRIES - size):
        absorbed = segments.pop()
        pages = hub.run("DELETE FROM postings WHERE page >= :first RETURNING entries", first=absorbed.number << 32)
        parts.append(_decoded(pages))
        size += absorbed.entries
    if size:
        entries = np.concatenate(parts)
        entries.sort()
        segment = Segment(number=len(segments), bits=(size // _PAGE_ENTRIES).bit_length(), entries=len(entries))
        _write(hub, segment, entries, np.arange(1 << segment.bits))
        segments.append(segment)


def discard(hub: Hub, entries: Hashes) -> None:
    for at, segment in enumerate(hub.state.segments):
        held = _read(hub, segment.number, _pages_of(entries, segment.bits))
        is_gone = np.isin(held, entries)
        _write(hub, segment, held[~is_gone], _pages_of(held[is_gone], segment.bits))
        hub.state.segments[at] = segment._replace(entries=segment.entries - int(is_gone.sum()))


def rebuild(hub: Hub, batches: Iterable[Hashes]) -> None:
    hub.run("DELETE FROM postings")
    hub.state.segments = []
    waiting = []
    for entries in batches:
        waiting.append(entries)
        if sum(map(len, waiting)) >= _SEGMENT_ENTRIES:
            add(hub, np.concatenate(waiting))
            waiting = []
    if waiting:
        add(hub, np.concatenate(waiting))


def _page(entries: Hashes, bits: int) -> Ints:
    """Returns the number of each entry's page, which is the first `bits` bits of its key."""
    return (entries >> np.uint64(32) >> np.uint64(32 - bits)).view(np.int64)


def _pages_of(entries: Hashes, bits: int) -> Ints:
    return np.unique(_page(entries, bits))


def _read(hub: Hub, segment: int, pages: Ints) -> Hashes:
    query = f"SELECT entries FROM postings WHERE page IN {LISTED} ORDER BY page"
    return _decoded(hub.run(query, numbers=listed(segment << 32 | pages)))


def _decoded(pages: Iterable[tuple[bytes]]) -> Hashes:
    return np.frombuffer(b"".join(page for (page,) in pages), _STORED)


def _write(hub: Hub, segment: Segment, entries: Hashes, pages: Ints) -> None:
    """Replaces these pages of a segment. `entries` is sorted, and has all that belongs on them."""
    page_of_entry = _page(entries, segment.bits)
    starts = _STORED.itemsize * page_of_entry.searchsorted(pages)
    ends = _STORED.itemsize * page_of_entry.searchsorted(pages, side="right")
    data = entries.astype(_STORED, copy=False).view(np.uint8).data
    contents = (data[start:end] for start, end in zip(starts.tolist(), ends.tolist(), strict=True))
    rows = zip((segment.number << 32 | pages).tolist(), contents, strict=True)
    hub.database.executemany("REPLACE INTO postings VALUES (?, ?)", rows)
