"""Values that break no fact, and that the model finds wrong from the evidence about them."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from assay.quality.findings import judge
from assay.quality.findings.column import CODE_LISTS, Column
from assay.quality.findings.evidence import capitals, homes, neighbours, patterns, rarity, sizes, words
from assay.quality.findings.evidence.lineup import Lineup, Observations, Sign
from assay.quality.findings.evidence.sampling import peers_of, portions, screen
from assay.quality.findings.model import SUSPECTS, Reason, Suspects, suspect
from assay.values.buffers import Bools, Floats, Ints, as_numpy, from_numpy, matches
from assay.values.counted import Counted
from assay.values.near_misses import is_known_name
from assay.values.shapes import shapes

REASONS = (
    capitals.TWIN,
    neighbours.NEAR,
    homes.MISPLACED,
    words.NEAR_WORD,
    capitals.CUSTOM,
    sizes.FAR,
    sizes.BEYOND,
    sizes.DECIMALS,
    patterns.DIGITS,
    patterns.OUTLINE,
    words.NEAR_ENGLISH,
    rarity.COPIED,
    patterns.PATTERN,
    rarity.STRAY,
    patterns.CHARACTERS,
)
"""The signs, from the one that says most about a value to the one that says least. Of equals, the first is given."""
TELLING = REASONS[:3]
"""These say what the value should be, or where. That tells more than that it is invalid for its class."""
_ONLY_RARE = (patterns.OUTLINE, patterns.PATTERN, rarity.STRAY, patterns.CHARACTERS)
"""These say no more than that a value is unlike the others, which the name of a place or a person may well be."""
_OF_SIZE = (sizes.FAR, sizes.BEYOND, patterns.DIGITS)
"""These say no more than that a number is large or small, which the end of a tail is too."""
_NAME = r"\p{Lu}\p{Ll}+\.?([ -](\p{Ll}{2,3}[ -])?\p{Lu}\p{Ll}+\.?)*"
_FEWEST_NAMES = 20
"""Where this many values, and most, are names such as San Pedro de Macorís, another may have any length or form."""
_MEASURES = (rarity.measure, capitals.measure, neighbours.measure, patterns.measure, words.measure, sizes.measure)
_GUESSES = SUSPECTS.append(pa.field("sign", pa.int64()))
_NAMING = 4
"""As a reason, a sign that comes with a suggestion counts this many times its evidence."""
_CLEAR, _FAULTY_SHARE = 0.7, 0.02
"""The model's odds hold in a column where this share of the cells is wrong with this confidence."""
_SOUNDEST, _FAULTIEST = 0.2, 2
"""In another column they are multiplied in proportion, within these bounds."""
_LONE_SHARE, _DOUBTFUL = 0.01, 0.3
"""A sign stands out if at most this share of the cells show it, and none of them has a lower confidence than this."""
_FEWEST_INNOCENTS = 10
"""A sign is natural to a column if this many right values show it, as surnames lie one letter from each other."""
_SURE = 0.9
_FEWEST_SLIPS = 5
"""One near miss may be a real word. This many in one column are slips, and may be mended."""

Measure = Callable[[Lineup], Observations]


@dataclass(frozen=True)
class Hearing:
    """The values of a lineup that show a sign, and all that was measured about them."""

    positions: Ints
    figures: judge.Figures
    observed: Sequence[Observations]

    @functools.cached_property
    def signs(self) -> dict[Reason, Sign]:
        return {sign.reason: sign for each in self.observed for sign in each.signs}

    def strongest(self, is_picked: Bools) -> Ints:
        """Returns for some of the values the position in `REASONS` of the sign whose evidence weighs most.

        A telling sign outweighs all others.
        """
        blame = judge.blame("values", _of(self.figures, is_picked))
        weights = np.full((len(REASONS), np.count_nonzero(is_picked)), -np.inf)
        for each in self.observed:
            weight = sum(blame[name] for name, figure in each.figures.items() if np.ndim(figure) and name in blame)
            for sign in each.signs:
                own = np.inf if sign.reason in TELLING else np.round(weight * (_NAMING if sign.suggest else 1), 3)
                is_shown = sign.shown[self.positions[is_picked]]
                weights[REASONS.index(sign.reason)] = np.where(is_shown, own, -np.inf)
        strongest: Ints = weights.argmax(axis=0)
        return strongest


def hear(lineup: Lineup, measures: Sequence[Measure] = ()) -> Hearing:
    """Measures a lineup, and picks the values to judge. `measures` are those that know the rest of the table."""
    observed = [measure(lineup) for measure in (*_MEASURES, *measures)]
    shown = {sign.reason: sign.shown for each in observed for sign in each.signs}
    is_heard = np.any(list(shown.values()), axis=0)
    for each in observed:
        if each.cleared is not None:
            is_heard &= ~each.cleared
    is_heard &= ~_is_listed(lineup, is_heard)
    positions = np.flatnonzero(is_heard | shown.get(capitals.TWIN, False))
    figures = {name: figure for each in observed for name, figure in each.figures.items()}
    figures |= {f"shows_{reason.kind}_{reason.variant}": is_shown for reason, is_shown in shown.items()}
    return Hearing(positions, _of(figures, positions), observed)


def _of(figures: judge.Figures, picks: Ints | Bools) -> judge.Figures:
    return {name: np.asarray(figure)[picks] if np.ndim(figure) else figure for name, figure in figures.items()}


def _is_listed(lineup: Lineup, among: Bools) -> Bools:
    """Marks the codes that are on the list of the column's class. However rare one is, it is no fault."""
    is_listed, data_class = np.zeros(len(lineup), bool), lineup.column.data_class
    if data_class and data_class.name == "postal_code":  # Those with letters come in many patterns.
        among = among & matches(lineup.values.trimmed, r".*\pL.*")
    if data_class and data_class.name in (*CODE_LISTS, "postal_code") and among.any():
        is_listed[among] = data_class.fits(lineup.values.where(among).trimmed)
    return is_listed


def find(column: Column, table: homes.Homes) -> list[Suspects]:
    peers = peers_of(column)
    if peers is None:
        return []
    lineup = Lineup(column, peers, len(peers))
    hearing = hear(lineup, [table.measure])
    found = _judged(lineup, hearing)
    is_slip = as_numpy(found["sign"]) == REASONS.index(neighbours.NEAR)
    is_slip_prone = int(np.sum(is_slip & (as_numpy(found["confidence"]) >= _SURE))) >= _FEWEST_SLIPS
    if column.values is not None and len(peers) == len(column.values):
        shown = np.unique(as_numpy(found["sign"])).tolist()
        return [Suspects(_worded(sign, hearing), _with_sign(sign, is_slip_prone, found)) for sign in shown]

    worth_hearing = screen(lineup)

    def judged(values: Counted) -> pa.RecordBatch:
        values = worth_hearing(values)
        values = values.where(~as_numpy(pc.is_in(values.text, peers.text)))
        lineups = (Lineup(column, Counted.joined([peers, part]), len(peers)) for part in portions(values))
        return pa.concat_batches([found[:0], *(_judged(each, hear(each), start=len(peers)) for each in lineups)])

    engine = column.study.counted.engine
    whole = engine.chain([engine.store(_GUESSES, [found]), column.transform(_GUESSES, judged)])
    shown = sorted(set[int]().union(*engine.gather(whole, lambda batch: set(batch["sign"].unique().to_pylist()))))
    pickers = {sign: functools.partial(_with_sign, sign, is_slip_prone) for sign in shown}
    return [Suspects(_worded(sign, hearing), engine.transform(whole, SUSPECTS, pick)) for sign, pick in pickers.items()]


def _judged(lineup: Lineup, hearing: Hearing, start: int = 0) -> pa.RecordBatch:
    """Returns the values from `start` on that are likely wrong."""
    parts = [pa.RecordBatch.from_pylist([], _GUESSES)]
    if not len(hearing.positions):
        return parts[0]
    confidence = _in_its_column(judge.confidence("values", hearing.figures), lineup, hearing)
    is_likely, is_asked = confidence >= judge.LIKELY, hearing.positions >= start
    if not (is_likely & is_asked).any():
        return parts[0]
    reasons = _reasons(lineup, hearing, is_likely)
    for sign in np.unique(reasons[(reasons >= 0) & is_asked]).tolist():
        is_picked = (reasons == sign) & is_asked
        if REASONS[sign] in _ONLY_RARE:
            is_picked[is_picked] = ~_is_a_name(lineup, hearing.positions[is_picked], REASONS[sign])
        at, suggest = hearing.positions[is_picked], hearing.signs[REASONS[sign]].suggest
        suggestions, is_safe = suggest(at) if suggest else (None, np.zeros(len(at), bool))
        if REASONS[sign] == neighbours.NEAR:
            is_safe &= confidence[is_picked] >= _SURE
        found = suspect(lineup.values.take(at).text, suggestions, is_safe, confidence[is_picked])
        parts.append(found.append_column("sign", from_numpy(np.full(len(at), sign))))
    return pa.concat_batches(parts)


def _reasons(lineup: Lineup, hearing: Hearing, is_likely: Bools) -> Ints:
    """Returns for each value that was heard the position of its reason in `REASONS`, or -1 if it is left alone."""
    reasons = np.full(len(is_likely), -1)
    reasons[is_likely] = hearing.strongest(is_likely)
    is_odd = np.isin(reasons, [REASONS.index(patterns.PATTERN), REASONS.index(patterns.OUTLINE)])
    is_odd[is_odd] = _is_only_miscased(lineup, hearing, hearing.positions[is_odd])
    reasons[is_odd] = REASONS.index(capitals.CUSTOM)
    is_far = np.isin(reasons, [REASONS.index(each) for each in _OF_SIZE])
    reasons[is_far] = np.where(sizes.are_in_tails(lineup, hearing.positions[is_far]), -1, reasons[is_far])
    return reasons


def _is_only_miscased(lineup: Lineup, hearing: Hearing, at: Ints) -> Bools:
    """Marks the values that the column's own capitals would give the outline of a common value."""
    sign = hearing.signs.get(capitals.CUSTOM)
    if not (sign and sign.suggest and len(at)):
        return np.zeros(len(at), bool)
    recased, common = sign.suggest(at)[0].fill_null(""), lineup.values.where(lineup.is_common).trimmed
    is_usual = as_numpy(pc.is_in(*(patterns.outlines_of(shapes(each)) for each in (recased, common))))
    is_miscased: Bools = sign.shown[at] & is_usual & ~_is_a_name(lineup, at, patterns.PATTERN)
    return is_miscased


def _is_a_name(lineup: Lineup, at: Ints, reason: Reason) -> Bools:
    """Marks the values that a name explains. None explains a city among codes, and only a known one odd characters."""
    looks_so = matches(lineup.values.trimmed, _NAME)
    is_list = np.count_nonzero(looks_so[: lineup.peers]) >= max(_FEWEST_NAMES, lineup.peers / 2)
    is_name: Bools = looks_so[at] & (is_list and reason != patterns.CHARACTERS)
    if reason != patterns.OUTLINE:
        is_name |= [text.istitle() and is_known_name(text) for text in lineup.values.take(at).trimmed.to_pylist()]
    return is_name


def _in_its_column(confidence: Floats, lineup: Lineup, hearing: Hearing) -> Floats:
    """Lowers the confidence where no other cell is clearly wrong, and raises it where many are.

    It is not lowered for a sign that stands out, nor for a telling one, unless it is natural to the column.
    """
    weights = lineup.weights[hearing.positions]
    wrong_cells = weights @ np.where(confidence >= _CLEAR, confidence, 0)
    times = np.full(len(confidence), np.clip(wrong_cells / lineup.cells / _FAULTY_SHARE, _SOUNDEST, _FAULTIEST))
    least = np.zeros(len(confidence))
    for sign in hearing.signs.values():
        is_shown = sign.shown[hearing.positions]
        innocents = np.count_nonzero(weights[is_shown & (confidence < _DOUBTFUL)])
        stands_out = weights[is_shown].sum() <= _LONE_SHARE * lineup.cells and not innocents
        if sign.reason == sizes.FAR:  # Every column has a few values at its ends, so a doubtful one tells nothing.
            stands_out &= confidence[is_shown].max(initial=0) >= _CLEAR
        is_natural = innocents >= _FEWEST_INNOCENTS
        if stands_out or (sign.reason in TELLING and not is_natural):
            times[is_shown] = times[is_shown].clip(min=1)
        least[np.broadcast_to(sign.proven, len(lineup))[hearing.positions]] = _CLEAR
    adjusted: Floats = confidence * times / (confidence * times + 1 - confidence)
    return np.maximum(adjusted.round(2), least)


def _worded(sign: int, hearing: Hearing) -> Reason:
    """Returns the sign's reason, followed by what is usual in the column."""
    reason = REASONS[sign]
    usual = hearing.signs[reason].usual if reason in hearing.signs else ""
    return replace(reason, message=f"{reason.message} {usual}".rstrip())


def _with_sign(sign: int, is_slip_prone: bool, guesses: pa.RecordBatch, _: int = 0) -> pa.RecordBatch:
    """Picks the guesses with one sign. Near misses are safe to mend only in a column that is prone to slips."""
    found = guesses.filter(pc.equal(guesses["sign"], sign)).select(SUSPECTS.names)
    if REASONS[sign] == neighbours.NEAR and not is_slip_prone:
        return suspect(found["value"], found["suggestion"], False, as_numpy(found["confidence"]))
    return found
