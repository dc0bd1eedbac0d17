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

REASONS = (
    capitals.TWIN,
    neighbours.NEAR,
    homes.MISPLACED,
    words.NEAR_WORD,
    capitals.CUSTOM,
    sizes.FAR,
    sizes.DECIMALS,
    patterns.DIGITS,
    patterns.OUTLINE,
    words.NEAR_ENGLISH,
    rarity.COPIED,
    patterns.PATTERN,
    rarity.STRAY,
    patterns.CHARACTERS,
)
"""The signs, from the one that says most about a value to the one that says least. A value's first is its reason."""
TELLING = REASONS[:3]
"""These say what the value should be, or where. That tells more than that it is invalid for its class."""
_ONLY_RARE = (patterns.PATTERN, rarity.STRAY, patterns.CHARACTERS)
"""These say no more than that a value is unlike the others, which a known country, city or name may well be."""
_MEASURES = (rarity.measure, capitals.measure, neighbours.measure, patterns.measure, words.measure, sizes.measure)
_GUESSES = SUSPECTS.append(pa.field("sign", pa.int64()))
_CLEAR, _FAULTY_SHARE = 0.7, 0.02
"""A column is faulty if this share of its cells is wrong with this confidence."""
_ALIKE = 0.75
"""An odd value that is this like one of the commonest is most likely that one, spoiled."""
_SURE = 0.9
_FEWEST_SLIPS = 5
"""One near miss may be a real word. This many in one column are slips, and may be mended."""

Measure = Callable[[Lineup], Observations]


@dataclass(frozen=True)
class Hearing:
    """The values of a lineup that show a sign, and all that was measured about them."""

    positions: Ints
    reasons: Ints
    """For each of those values, the position of its first sign in `REASONS`."""
    figures: judge.Figures
    signs: dict[Reason, Sign]


def hear(lineup: Lineup, measures: Sequence[Measure] = ()) -> Hearing:
    """`measures` are those that know the rest of the table."""
    found = [measure(lineup) for measure in (*_MEASURES, *measures)]
    signs = {sign.reason: sign for each in found for sign in each.signs}
    reasons = np.full(len(lineup), -1)
    for reason in sorted(signs, key=REASONS.index, reverse=True):
        reasons[signs[reason].shown] = REASONS.index(reason)
    may_be_cleared = reasons > REASONS.index(capitals.TWIN)
    for is_cleared in (_is_listed(lineup, may_be_cleared), *(each.cleared for each in found)):
        if is_cleared is not None:
            reasons[is_cleared & may_be_cleared] = -1
    positions = np.flatnonzero(reasons >= 0)
    figures = {name: np.asarray(figure) for each in found for name, figure in each.figures.items()}
    kept = {name: figure[positions] if figure.ndim else figure for name, figure in figures.items()}
    return Hearing(positions, reasons[positions], {**kept, "sign": reasons[positions]}, signs)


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
    confidence = judge.confidence("values", hearing.figures)
    is_likely = (confidence >= _bars(lineup, hearing, confidence)) & (hearing.positions >= start)
    for sign in np.unique(hearing.reasons[is_likely]).tolist():
        is_picked = is_likely & (hearing.reasons == sign)
        if REASONS[sign] in _ONLY_RARE:
            texts = lineup.values.take(hearing.positions[is_picked]).trimmed.to_pylist()
            is_picked[is_picked] = [not (text.istitle() and is_known_name(text)) for text in texts]
        at, suggest = hearing.positions[is_picked], hearing.signs[REASONS[sign]].suggest
        suggestions, is_safe = suggest(at) if suggest else (None, np.zeros(len(at), bool))
        if REASONS[sign] == neighbours.NEAR:
            is_safe &= confidence[is_picked] >= _SURE
        found = suspect(lineup.values.take(at).text, suggestions, is_safe, confidence[is_picked])
        parts.append(found.append_column("sign", from_numpy(np.full(len(at), sign))))
    return pa.concat_batches(parts)


def _bars(lineup: Lineup, hearing: Hearing, confidence: Floats) -> Floats:
    """Returns the confidence that each value needs.

    The model was fitted where errors are common. In a column that shows few, an oddity is more often right.
    """
    is_faulty = lineup.weights[hearing.positions] @ (confidence >= _CLEAR) >= _FAULTY_SHARE * lineup.cells
    is_alike = np.asarray(hearing.figures.get("likeness", 0)) >= _ALIKE
    is_convincing = np.full(len(confidence), not lineup.has_codes) & is_alike
    for reason, sign in hearing.signs.items():
        is_own = hearing.reasons == REASONS.index(reason)
        is_convincing |= is_own & np.broadcast_to(sign.convincing, len(lineup))[hearing.positions]
    return np.where(is_convincing | is_faulty, judge.LIKELY, _CLEAR)


def _worded(sign: int, hearing: Hearing) -> Reason:
    reason = REASONS[sign]
    usual = hearing.signs[reason].usual if reason in hearing.signs else ""
    return replace(reason, message=f"{reason.message} {usual}".rstrip())


def _with_sign(sign: int, is_slip_prone: bool, guesses: pa.RecordBatch, _: int = 0) -> pa.RecordBatch:
    found = guesses.filter(pc.equal(guesses["sign"], sign)).select(SUSPECTS.names)
    if REASONS[sign] == neighbours.NEAR and not is_slip_prone:
        return suspect(found["value"], found["suggestion"], False, as_numpy(found["confidence"]))
    return found
