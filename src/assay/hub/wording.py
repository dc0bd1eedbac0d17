"""What a change did, in words. They hold no member's values."""

from assay.hub.model import Tally


def of_load(tally: Tally) -> str:
    counts = {"added": tally.added, "updated": tally.updated, "unchanged": tally.unchanged}
    words = [f"{count:,} {word}" for word, count in counts.items()]
    words += [f"{tally.left_out:,} left out as removed for good"] * bool(tally.left_out)
    return f"Members: {', '.join(words)}. {of_entities(tally)}"


def of_entities(tally: Tally) -> str:
    moves = f", after {tally.merges:,} merged and {tally.splits:,} split off" * bool(tally.merges or tally.splits)
    return f"The hub's members: {tally.members:,}; its entities: {tally.entities:,}{moves}."
