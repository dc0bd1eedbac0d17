"""Weights without labels, by expectation and maximisation over a sample that stands for all pairs.

Plain Fellegi-Sunter takes fields for independent, so it mistakes housemates, or the branches of one firm, for a class
of matches. Here strangers may agree on one field because they agree on another, and matches may differ in one because
they differ in another. What tells the two classes apart is the few fields that identify an entity: a pair that differs
in one of those teaches about strangers.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from assay.matching.comparing import Comparison, Levels
from assay.matching.model import Field, Overlap
from assay.matching.relatives import among_relatives, among_twins, are_people
from assay.matching.roles import CONTACT_ROLES, DIFFERENT, ROLES
from assay.matching.scoring import Scorer, first_true, probability, states_of
from assay.values.buffers import Bools, Floats, mix

State = tuple[str, str]
_ROUNDS = 12
_USUAL_PAIRS = 10
"""The usual rates among matches count as much as this many pairs."""
_MOST_OVERLAPS = 6
_LEAST_DIFFERENT, _MOST_UNLIKE = 0.03, 0.2
"""Of the matches, in a field that identifies."""
_MOST_SLIPS = 0.3
_SOME_MATCHES, _MANY_MATCHES = 100, 1_000
"""A share that is seen among fewer matches than these is mostly discounted."""
_MISNAMED_PER_MISSPELT = 0.1
_OWN = ("name", "birth", "place", "number")
_USUAL_RELATIVES, _USUAL_ROWS = 0.3, 20
_CONFLICT = -12
"""Bits, for a firm or place that differs in a second field that identifies it."""
_FEWEST_DUPLICATES, _FEWEST_STRANGERS, _SURE_STRANGER = 0.01, 0.01, 0.2


@dataclass(frozen=True)
class _Class:
    """The matches, or the strangers."""

    pairs: Floats
    """How many of the table's pairs each sampled one stands for."""
    variance: Floats

    def __mul__(self, share: Floats | Bools | float) -> "_Class":
        return _Class(self.pairs * share, self.variance * share)

    def counts(self, levels: Levels, size: int, among: Bools) -> Floats:
        """By level, scaled to as many pairs as a plain sample of the same precision would have."""
        places = np.flatnonzero(among)
        counts = np.bincount(levels[places], self.pairs[places], size)
        return counts * min(1, counts.sum() / max(self.variance[places].sum(), 1e-9))


def fit(scorer: Scorer, comparison: Comparison, stands_for: Floats, identifying: Mapping[str, str]) -> Scorer:
    """`scorer` has fields without weights. `identifying` says what some of them tell, as `Column.tells` does."""
    comparison, everyone = _without_repeats(comparison, stands_for)
    fitting = _Fitting(scorer, comparison, identifying)
    scorer = fitting.first_guess(everyone)
    may_match = fitting.may_match(everyone.pairs * probability(scorer.odds(comparison)))
    matches = probability(scorer.odds(comparison)) * may_match
    for _ in range(_ROUNDS):
        scorer = fitting.refitted(everyone, matches)
        before, matches = matches, probability(scorer.odds(comparison)) * may_match
        if (everyone.pairs * abs(matches - before)).sum() < 0.005 * (everyone.pairs * matches).sum():
            break
    return scorer


def _without_repeats(comparison: Comparison, stands_for: Floats) -> tuple[Comparison, _Class]:
    hashes = mix(comparison.sources.astype(np.uint64) << np.uint64(8), comparison.swaps.astype(np.uint64))
    mix(hashes, comparison.are_two_generations.astype(np.uint64))
    mix(hashes, (3 * np.log2(comparison.name_counts + 1)).astype(np.uint64))
    for levels, counts in zip(comparison.levels, comparison.counts, strict=True):
        band = np.where(levels == 0, 3 * np.log2(counts + 1), 0).astype(np.uint64)
        mix(hashes, band << np.uint64(8) | (levels + 1).astype(np.uint64))
    _, firsts, kinds = np.unique(hashes, return_index=True, return_inverse=True)
    return comparison.take(firsts), _Class(*(np.bincount(kinds, stands_for**power).astype(float) for power in (1, 2)))


class _Fitting:
    def __init__(self, start: Scorer, comparison: Comparison, identifying: Mapping[str, str]) -> None:
        self._scorer, self._comparison, self._fields = start, comparison, start.model.fields
        self._identifying = {field.name: identifying[field.name] for field in self._fields if field.name in identifying}
        self._are_people = are_people(self._fields, identifying)
        self._states = states_of(self._fields, comparison.levels)
        self._state_matrix = np.array(list(self._states.values()), np.float32)

    def may_match(self, likely: Floats) -> Bools:
        """The pairs that may teach about matches. `likely` is how many matches each is first thought to stand for."""

        any_is = self._any_is
        contacts = [self._states[field.name, "agreeing"] for field in self._fields if field.role in CONTACT_ROLES]
        is_plain = ~any_is("different", "name", "birth", "place")
        is_plain &= ~any_is("different", "family") | np.any([any_is("agreeing", "birth"), *contacts], axis=0)
        if len(self._fields) > 1:
            is_plain &= any_is("agreeing", *_OWN) | ~any_is("alike", *_OWN)
        if not self._identifying and not contacts:  # measurements and the like
            return np.asarray((self._comparison.levels <= 0).all(axis=0))
        has_proof = any_is("agreeing", "number")
        if phone := next((field.name for field in self._fields if field.role == "phone"), None):
            has_proof |= any_is("agreeing", "place") & self._states[phone, "agreeing"]
        # A parent and child of one name look like a wrong date, which is likelier where most namesakes agree in it.
        namesakes = any_is("agreeing", "name")
        slips = namesakes & any_is("different", "birth")
        return is_plain | has_proof | (slips & bool(likely[slips].sum() < _MOST_SLIPS * likely[namesakes].sum()))

    def _any_is(self, state: str, *telling: str) -> Bools:
        own = (self._states[name, state] for name, tells in self._identifying.items() if tells in telling)
        return np.asarray(np.any([np.zeros(len(self._comparison.swaps), bool), *own], axis=0))

    def _relatives_per_row(self, everyone: _Class) -> float:
        """From the pairs of one surname and home that have nothing of their own in common."""
        are_apart = self._any_is("different", "name") & ~self._any_is("agreeing", "birth", "number")
        homes = [place for place, field in enumerate(self._fields) if field.role in ("address", "phone", "postal_code")]
        share_a_home = (self._comparison.levels[homes] == 0).any(axis=0)
        pairs = everyone.pairs[are_apart & share_a_home & self._any_is("agreeing", "family")].sum()
        return float(2 * pairs + _USUAL_RELATIVES * _USUAL_ROWS) / (self._scorer.usual_rows + _USUAL_ROWS)

    def first_guess(self, everyone: _Class) -> Scorer:
        """Things of one name are taken for one thing, however many they are, until other fields say otherwise."""
        fields = []
        for field in self._fields:
            is_name = field.role == "name" and field.name in self._identifying
            others = everyone * (self._states[field.name, "different"] if is_name else 1)
            guess = self._field(field, everyone * 0, others, others, [], [])
            # Any other column may be about something else, and then differs among matches too.
            least = -np.inf if field.name in self._identifying or self._are_people else 0
            weights = {level: max(bits, least) for level, bits in guess.weights.items()}
            fields.append(guess.model_copy(update={"strangers": 0.0 if is_name else 1.0, "weights": weights}))
        return self._with(fields=fields, relatives_odds=1.0)

    def refitted(self, everyone: _Class, chances: Floats) -> Scorer:
        matches, strangers = everyone * chances, everyone * (1 - chances)
        # Doubtful pairs would teach that strangers are like matches, and so make ever more pairs doubtful.
        sure = strangers * (chances < _SURE_STRANGER)
        duplicates = _rounded(max(2 * matches.pairs.sum() / self._scorer.usual_rows, _FEWEST_DUPLICATES))
        odds = np.log2(duplicates / self._relatives_per_row(everyone)).clip(-2, 8) if self._are_people else 5
        self._with(duplicates_per_row=duplicates, relatives_odds=round(float(odds), 1))
        agreeing, differing = self._together(sure), self._together(matches)
        # A field may lean on those that strangers agree on less often.
        rates = {field.name: agreeing.share((field.name, "agreeing")) for field in self._fields}
        order = sorted(rates, key=lambda name: (self._identifying.get(name) not in ("name", "number"), rates[name]))
        fields = []
        for field in self._fields:
            earlier, tells = order[: order.index(field.name)], self._identifying.get(field.name)
            likes = [(name, state) for name in earlier for state in ("agreeing", "alike")]
            unlikes = [(name, "different") for name in earlier if self._identifying.get(name) != "name"]
            after_likes = [] if tells in ("name", "number") else agreeing.parents((field.name, "agreeing"), likes)
            after_unlikes = [] if tells else differing.parents((field.name, "different"), unlikes)
            fields.append(self._field(field, matches, strangers, sure, after_likes, after_unlikes))
        return self._with(fields=fields, same_source=self._same_source(matches, everyone))

    def _with(self, **changes: object) -> Scorer:
        self._scorer = replace(self._scorer, model=self._scorer.model.model_copy(update=changes))
        return self._scorer

    def _together(self, kind: _Class) -> "_Together":
        some = np.flatnonzero(kind.pairs > 1e-3)
        states = self._state_matrix[:, some]
        pairs = (states * kind.pairs[some].astype(np.float32)) @ states.T
        return _Together({state: place for place, state in enumerate(self._states)}, pairs.astype(float))

    def _field(
        self,
        field: Field,
        matches: _Class,
        strangers: _Class,
        sure: _Class,
        after_likes: list[State],
        after_unlikes: list[State],
    ) -> Field:
        place, role = self._fields.index(field), ROLES[field.role]
        levels, size = self._comparison.levels[place], len(role.names)

        def by_parent(kind: _Class, parents: list[State]) -> tuple[dict[State, Floats], Bools]:
            first = first_true([levels < 0, *(self._states[each] for each in parents)])
            return {
                each: kind.counts(levels, size, first == number) for number, each in enumerate(parents, 2)
            }, first == 0

        match_counts, is_free = by_parent(matches, after_unlikes)
        usual = np.array([0, *(level.usual for level in role.levels), 0.05])
        usual[0] = 1 - usual.sum()
        m = _smoothed(matches.counts(levels, size, is_free), usual, _USUAL_PAIRS)
        if field.name in self._identifying:
            m[-1] = max(m[-1], _LEAST_DIFFERENT)
            unlike = m[~np.array(role.agreeing)].sum()
            m *= np.where(role.agreeing, 1, min(1, _MOST_UNLIKE / unlike))

        stranger_counts, is_free = by_parent(sure, after_likes)
        counts = strangers.counts(levels, size, is_free)
        u = (counts + 1) / (counts.sum() + 1 / np.array([role.chance, *(level.chance for level in role.levels), 1]))
        is_rare = (levels == 0) & (self._scorer.others(field.name, self._comparison.counts[place]) == 0)
        is_common = (levels == 0) & ~is_rare
        rare_share = (matches.pairs[is_rare].sum() + 1) / (matches.pairs[levels == 0].sum() + 1)
        chance = (strangers.pairs[is_free & is_rare].sum() + 1) / (
            strangers.pairs[is_free].sum() * rare_share + 1 / role.chance
        )
        common_share = (sure.pairs[is_common].sum() + 5) / ((strangers.pairs + matches.pairs)[is_common].sum() + 5)
        own_u = np.append(chance, u[1:])
        weights = np.log2(m / own_u)
        weights[-1] = min(weights[-1], 0)
        weights[1:-1] = weights[1:-1].clip(weights[-1], max(weights[0], 0))

        def named(bits: Floats) -> dict[str, float]:
            return {
                name: rounded for name, each in zip(role.names, bits, strict=True) if (rounded := round(float(each), 1))
            }

        added = {}
        for parent, own in stranger_counts.items():
            bits = np.log2(own_u / _smoothed(own, u, 2))
            added[parent] = named(np.append(bits[:-1].clip(max=0), min(bits[-1], -weights[-1])))
        for parent, own in match_counts.items():
            added[parent] = named(np.log2(_smoothed(own, m, 5) / m))
        if field.name in self._identifying and not self._are_people:
            names = list(self._identifying)
            added |= {(name, "different"): {DIFFERENT: _CONFLICT} for name in names[: names.index(field.name)]}
        overlaps = [
            Overlap.model_validate({"when": name, "is": state, "add": add}) for (name, state), add in added.items()
        ]
        fitted = {
            "chance": _rounded(min(chance, 0.5)),
            "strangers": _rounded(max(common_share, _FEWEST_STRANGERS)),
        }
        within_family = self._within_a_family(field, matches.counts(levels, size, levels >= 0))
        return field.model_copy(update={**fitted, "weights": named(weights), **within_family, "overlaps": overlaps})

    def _within_a_family(self, field: Field, seen: Floats) -> dict[str, dict[str, float]]:
        """The field's weights among relatives and among twins. `seen` counts the matches at each of its levels."""
        tells = self._identifying.get(field.name, "")
        relatives = among_relatives(field, tells, are_people=self._are_people)
        if relatives.get(DIFFERENT):  # many matches can show that the field is often wrong
            often = np.log2((seen[-1] + 1e-3) / (seen.sum() + _MANY_MATCHES))
            relatives[DIFFERENT] = round(float(max(relatives[DIFFERENT], often)), 1)
        twins = among_twins(field, tells, self._misnamed_per_row(seen)) if self._are_people else {}
        return {"among_relatives": relatives, "among_twins": twins}

    def _misnamed_per_row(self, seen: Floats) -> float:
        """How many duplicates with a wholly different first name a row has. `seen` counts the matches by that name.

        Only an official number proves such a match. A table without addresses is no list of households, and seldom
        holds both of two twins, so there it is enough that first names are often misspelt.
        """
        misnamed = seen[-1]
        if not any(field.role == "address" for field in self._fields):
            misnamed = max(misnamed, _MISNAMED_PER_MISSPELT * seen[1:-1].sum())
        return float(self._scorer.model.duplicates_per_row * misnamed / (seen.sum() + _SOME_MATCHES))

    def _same_source(self, matches: _Class, everyone: _Class) -> dict[str, float]:
        names, sources = self._scorer.sources, self._comparison.sources + 1
        if len(names) < 2:
            return {}
        found, pairs = (np.bincount(sources, kind.pairs, len(names) + 1) for kind in (matches, everyone))
        usual = (found.sum() + 1) / (pairs.sum() + 1)
        lifts = (found + 0.5) / (pairs * usual + 0.5)
        return {name: round(float(np.log2(lift)), 1) for name, lift in zip(names, lifts[1:], strict=True)}


@dataclass(frozen=True)
class _Together:
    """How many of a class's pairs are in each two states at once."""

    places: Mapping[State, int]
    pairs: Floats

    def share(self, state: State, given: State | None = None) -> float:
        """Among the pairs that have the field."""
        own = [self.places[state[0], each] for each in ("agreeing", "alike", "different")]
        pairs = self.pairs[self.places[given]] if given else self.pairs.diagonal()
        return float(pairs[self.places[state]] / (pairs[own].sum() + 1))

    def parents(self, state: State, candidates: list[State]) -> list[State]:
        """Those that make the state clearly likelier, the strongest first."""
        bar = min(1.5 * self.share(state), (1 + self.share(state)) / 2)
        seen = [each for each in candidates if self.pairs[self.places[each], self.places[state]] >= 1.5]
        clear = [each for each in seen if self.share(state, each) > bar]
        return sorted(clear, key=lambda each: -self.share(state, each))[:_MOST_OVERLAPS]


def _smoothed(counts: Floats, usual: Floats, pairs: float) -> Floats:
    smoothed: Floats = (counts + pairs * usual) / (counts.sum() + pairs)
    return smoothed


def _rounded(number: float) -> float:
    return float(f"{number:.3g}")
