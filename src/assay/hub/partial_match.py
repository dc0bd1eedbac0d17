"""Matches after a small change, by clustering again only the entities that the change touches."""

from collections.abc import Iterator

import numpy as np

from assay.hub import members
from assay.hub.clusters import keep_doubts, links_of, regrouped
from assay.hub.identity import assign
from assay.hub.index import Postings
from assay.hub.matcher import Matcher, with_new_namesakes
from assay.hub.members import ENTITY, LISTED, listed
from assay.hub.pairs import packed
from assay.hub.store import Hub
from assay.matching.buckets import LARGEST, WINDOW
from assay.values.buffers import Hashes, Ints, as_numpy


def settle(hub: Hub, matcher: Matcher, touched: Ints, changed: Ints) -> None:
    """Clusters again the entities of the `touched` members and their neighbours, and stores the outcome.

    The index must be up to date for the touched members. `changed` are the members that have new values.
    """
    seeds = members.with_their_entities(hub, touched)
    around = members.with_their_entities(hub, _with_links(hub, matcher, seeds))
    # An entity that has gained a member may now have enough to show for a neighbour that it only nearly matched.
    around = _with_partners(hub, "doubts", around)
    # Decisions are followed to the end, since the clustering needs both members of each.
    while len(wider := _with_partners(hub, "decisions", around)) > len(around):
        around = wider
    batch = members.fetch(hub, around)
    matcher = with_new_namesakes(hub, matcher, batch)
    found = regrouped(hub, matcher, batch)
    assign(hub, around, found.entities, as_numpy(batch[ENTITY]), np.isin(around, changed))

    standing = listed(packed(as_numpy(found.doubts["left"]), as_numpy(found.doubts["right"])))
    # The + keeps SQLite from probing the index with every combination of the two lists.
    hub.run(
        f"""DELETE FROM doubts WHERE one IN {LISTED} AND +other IN {LISTED}
        AND one << 32 | other NOT IN (SELECT value FROM json_each(:standing))""",
        numbers=listed(around),
        standing=standing,
    )
    keep_doubts(hub, matcher.scorer, found.doubts)


def _with_partners(hub: Hub, table: str, numbers: Ints) -> Ints:
    """Adds the members that a row of `doubts` or `decisions` pairs with one of these, with their entities."""
    query = f"""SELECT other AS n FROM {table} WHERE one IN {LISTED}
        UNION SELECT one FROM {table} WHERE other IN {LISTED}"""
    partners = np.setdiff1d(members.numbers_from(hub, query, numbers=listed(numbers)), numbers)
    return np.union1d(numbers, members.with_their_entities(hub, partners))


def _with_links(hub: Hub, matcher: Matcher, seeds: Ints) -> Ints:
    keys = matcher.keys(matcher.records(members.fetch(hub, seeds)))
    pairs = list(_candidates(hub, seeds, keys, len(matcher.scorer.model.all_buckets)))
    numbers = np.unique(np.concatenate([seeds, *(found for _, found in pairs)]))
    placed = ((numbers.searchsorted(seeds[own]), numbers.searchsorted(found)) for own, found in pairs)
    links = links_of(matcher.scorer, matcher.records(members.fetch(hub, numbers)), placed)
    return np.unique(np.concatenate([seeds, as_numpy(links["left"]), as_numpy(links["right"])]))


def _candidates(hub: Hub, numbers: Ints, keys: Hashes, buckets: int) -> Iterator[tuple[Ints, Ints]]:
    """Yields the pairs to compare, as positions in `numbers` and the numbers of their partners.

    The first `buckets` rows of `keys` are the model's blocking buckets. In a large bucket, a member is compared only
    with those that `_nearby` picks, and with those that also share one of its other keys.
    """
    postings = Postings(hub, keys[:buckets].ravel())
    is_large = np.zeros((buckets, len(numbers)), bool)
    for kind in range(buckets):
        _, sizes = postings.spans(keys[kind])
        is_large[kind] = sizes > LARGEST
        yield _nearby(postings, keys[kind], numbers)
    crowded = np.flatnonzero(is_large.any(axis=0))
    values = Postings(hub, keys[buckets:, crowded].ravel())
    for own in keys[buckets:, crowded]:
        places, found = _nearby(values, own, numbers[crowded])
        seeds = crowded[places]
        for kind in range(buckets):
            tried = np.flatnonzero(is_large[kind, seeds])
            shared = tried[postings.hold(keys[kind, seeds[tried]], found[tried])]
            yield seeds[shared], found[shared]


def _nearby(postings: Postings, keys: Hashes, numbers: Ints) -> tuple[Ints, Ints]:
    """Returns pairs that share a key, as positions in `numbers` and the numbers of their partners.

    For a key that very many have, the partners are the newest members, and those that came just before this one. The
    newest alone may all be of the same load, which would then never meet the earlier members.
    """
    ends, sizes = postings.spans(keys)
    is_large = sizes > LARGEST
    earlier_ends, earlier_sizes = postings.just_before(keys * is_large, numbers, WINDOW // 2)
    ends = np.concatenate([ends, earlier_ends])
    sizes = np.concatenate([np.where(is_large, WINDOW, sizes), earlier_sizes])
    return np.repeat(np.tile(np.arange(len(keys)), 2), sizes), postings.members(ends, sizes)
