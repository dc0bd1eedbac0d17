"""A profile as one self-contained HTML page."""

from collections import defaultdict

from assay.profiling.model import Profile
from assay.report import oddities, profile_words
from assay.report.oddities import Oddity, OddityPlace
from assay.report.page import render_page


def render(profile: Profile) -> str:
    return render_page("profile.html", **context(profile))


def context(profile: Profile) -> dict[str, object]:
    """Returns what the profile's templates need. The console draws parts of them too."""
    found = oddities.find(profile)
    by_place: dict[tuple[int, int | None], list[Oddity]] = defaultdict(list)
    by_table: dict[int, list[Oddity]] = defaultdict(list)
    for oddity in found:
        places = oddity.places
        for place in places:
            by_place[place.table, place.column].append(oddity)
        for table in {place.table for place in places}:
            by_table[table].append(oddity)

    def place_name(place: OddityPlace) -> str:
        return oddities.place_name(profile, place)

    return {
        "profile": profile,
        "oddities": found,
        "oddities_by_place": by_place,
        "oddities_by_table": by_table,
        "place_name": place_name,
        "words": profile_words,
    }
