"""Sentences that say what a change did to a hub. They quote no member's values."""

from assay.hub.model import HubTally


def of_load(tally: HubTally) -> str:
    counts = f"{tally.added:,} added, {tally.updated:,} updated, {tally.unchanged:,} unchanged"
    if tally.left_out:
        counts += f", {tally.left_out:,} left out as removed for good"
    return f"Members: {counts}. {of_entities(tally)}"


def of_entities(tally: HubTally) -> str:
    totals = f"The hub's members: {tally.members:,}; its entities: {tally.entities:,}"
    if tally.merges or tally.splits:
        return f"{totals}, after {tally.merges:,} merged and {tally.splits:,} split off."
    return f"{totals}."
