"""What a field can be, and so how it is standardised, compared and put into buckets."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import pyarrow as pa

from assay.matching import likeness, standard
from assay.matching.likeness import Test

SAME, DIFFERENT = "same", "different"
CONTACT_ROLES = ("email", "phone", "address", "url")


@dataclass(frozen=True)
class Level:
    """A degree of likeness. The two figures hold until the data says otherwise."""

    name: str
    test: Test
    usual: float
    """How often two rows of one entity are this alike."""
    chance: float
    """How often two strangers are."""
    agrees: bool = True
    """Whether it is more likely the same value, written another way, than another value."""
    kind_of: str | None = None
    """The wider level whose weights it takes in a model that gives it none."""


@dataclass(frozen=True)
class Role:
    standardise: Callable[[pa.Array], pa.Array] | None
    """None for dates, which need to know their spelling."""
    chance: float
    """How often a stranger has one's own, rare value."""
    levels: tuple[Level, ...]
    """Between `same` and `different`. The first whose test holds counts."""
    parts: tuple[str, ...] = ()
    """What buckets may use, besides the whole value."""

    @property
    def names(self) -> list[str]:
        return [SAME, *(level.name for level in self.levels), DIFFERENT]

    @property
    def agreeing(self) -> list[bool]:
        return [True, *(level.agrees for level in self.levels), False]

    def weight_of(self, name: str, weights: Mapping[str, float]) -> float:
        wider = next((level.kind_of for level in self.levels if level.name == name and level.kind_of), name)
        return weights.get(name, weights.get(wider, 0))


def _typos(chance: float) -> tuple[Level, ...]:
    return Level("typo", likeness.typo, 0.08, chance), Level("close", likeness.close, 0.02, 5 * chance, agrees=False)


_NAME_LEVELS = (
    Level("other generation", likeness.other_generation, 1e-4, 1e-4, agrees=False),
    Level("typo", likeness.typo, 0.08, 1e-3),
    Level("initial", likeness.initial, 0.02, 1e-3, agrees=False),
    Level("part", likeness.part, 0.02, 1e-3),
    Level("sounds alike", likeness.sounds_alike, 0.01, 1e-3, agrees=False),
    Level("close", likeness.close, 0.02, 5e-3, agrees=False),
)
_TEXT_LEVELS = (
    Level("other number", likeness.other_number, 0.02, 1e-3, agrees=False),
    Level("typo", likeness.typo, 0.08, 1e-5),
    Level("nearly all words", likeness.words(0.85), 0.05, 1e-5),
    Level("within", likeness.within, 0.05, 1e-4),
    Level("close", likeness.close, 0.02, 1e-4),
    Level("most words", likeness.words(0.6), 0.03, 1e-4, agrees=False),
    Level("some words", likeness.words(0.4), 0.02, 1e-3, agrees=False),
    Level("few words", likeness.words(0.2), 0.01, 5e-3, agrees=False),
)
_TEXT_PARTS = ("start", "end", "rare word", "other rare word")

ROLES: Mapping[str, Role] = {
    "first_name": Role(
        standard.person_name,
        1e-3,
        (
            Level("nickname", likeness.nickname, 0.03, 1e-3),
            Level("similar name", likeness.similar_name, 0.01, 5e-4, kind_of="typo"),
            Level("longer name", likeness.longer_name, 0.005, 5e-4, kind_of="part"),
            *_NAME_LEVELS,
        ),
        ("initial", "sound"),
    ),
    "last_name": Role(standard.person_name, 2e-4, _NAME_LEVELS, ("start", "sound")),
    "name": Role(standard.name, 1e-5, _TEXT_LEVELS, _TEXT_PARTS),
    "address": Role(standard.address, 1e-5, _TEXT_LEVELS, _TEXT_PARTS),
    "text": Role(standard.words, 3e-2, _TEXT_LEVELS, ("start", "rare word")),
    "date": Role(
        None,
        1e-4,
        (
            Level("day and month swapped", likeness.swapped_day, 0.01, 3e-5),
            Level("typo", likeness.typo, 0.05, 1e-3),
            Level("close", likeness.close, 0.02, 2e-2, agrees=False),
            Level("within a year", likeness.years_apart(1.1), 0.01, 2e-2, agrees=False),
        ),
        ("start", "end"),
    ),
    "email": Role(
        standard.email,
        1e-6,
        (*_typos(1e-5), Level("same user", likeness.same_user, 0.02, 1e-4, agrees=False)),
        ("user",),
    ),
    "phone": Role(standard.phone, 1e-6, (Level("part", likeness.part, 0.01, 1e-6), *_typos(1e-5)), ("end",)),
    "url": Role(standard.url, 1e-5, (*_typos(1e-5), Level("part", likeness.part, 0.05, 1e-5))),
    "postal_code": Role(
        standard.postal_code,
        1e-3,
        (Level("typo", likeness.typo, 0.05, 5e-3), Level("same start", likeness.same_start, 0.03, 1e-2, agrees=False)),
        ("start",),
    ),
    "code": Role(standard.code, 1e-3, _typos(1e-4)),
    "number": Role(
        standard.number,
        1e-3,
        (
            Level("very near", likeness.near(2e-5), 0.02, 1e-4),
            Level("near", likeness.near(0.02), 0.03, 2e-2, agrees=False),
        ),
    ),
    "gender": Role(standard.gender, 1e-2, ()),
    "generation": Role(standard.generation, 0.3, ()),
}
