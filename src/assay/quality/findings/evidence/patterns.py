"""How unusual a value's pattern, length and characters are in its column."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from assay.quality.findings.evidence.lineup import FEWEST_CELLS, Lineup, Observations, Sign, codes_of
from assay.quality.findings.model import Reason
from assay.values.buffers import Bools, Floats, Ints, as_numpy, from_numpy, matches
from assay.values.letters import Letters
from assay.values.near_misses import Spellings
from assay.values.shapes import shapes

PATTERN = Reason("rare_format", "The pattern of letters, digits and signs is rare here.", "pattern")
OUTLINE = Reason(
    "rare_format", "Few other values mix capitals, small letters, digits and signs in this way.", "outline"
)
CHARACTERS = Reason("rare_format", "The value has a run of characters that hardly any other value has.", "characters")
DIGITS = Reason("rare_format", "The number has more or fewer digits than nearly all others.", "digits")
_TIMES = 5
"""A rare pattern is this many times as rare as the commonest."""
_KEPT_TO = 0.25
"""A column keeps to patterns if its commonest fills this share of the cells."""
_UNEXPECTED = 0.02
"""A character is unexpected if fewer than this share of the other values continue in that way."""
_LONGEST_NAMED = 30
_NEARLY_ALL = 0.95
_FEWEST_CODES, _STRICT = 100, 0.99
"""If this many codes with digits keep to one pattern in this share of the cells, any other pattern is wrong."""
_FIRST_PLACES = 24
"""Within this many characters from the start, a code's characters may be bound to their place."""


def measure(lineup: Lineup) -> Observations:
    column = lineup.column
    if not column.is_stored_as_text and column.type != "text":
        return Observations()
    encoded = shapes(lineup.values.trimmed).dictionary_encode()
    patterns, codes = encoded.dictionary, as_numpy(encoded.indices).astype(np.int64)
    outlines = outlines_of(patterns)
    lengths = as_numpy(pc.utf8_length(patterns))[codes]
    figures = {
        **lineup.company("pattern", encoded.indices),
        **lineup.company("outline", from_numpy(codes_of(outlines)[codes])),
        **lineup.company("length", from_numpy(lengths)),
        "length_to_mean": lengths / np.average(lengths, weights=lineup.weights),
    }

    def is_rare(trait: str) -> Bools:
        commonest = figures[f"{trait}_commonest"]
        is_kept_to = commonest >= _KEPT_TO and lineup.cells >= FEWEST_CELLS
        is_rarer: Bools = (figures[f"{trait}_share"] * _TIMES <= commonest) & np.full(len(lineup), is_kept_to)
        return is_rarer

    cells = np.bincount(codes, lineup.weights).astype(float)
    usual = _about_the_commonest(patterns, cells)
    if column.is_number:
        # Decimals are measured with the size.
        is_whole = matches(lineup.folded, r"-?[1-9]\d*([.,]0)?")
        is_odd = is_rare("length") & is_whole & (lineup.weights[is_whole].sum() >= _KEPT_TO * lineup.cells)
        return Observations(figures, [Sign(DIGITS, is_odd & ~lineup.is_counted_to, usual=usual)])
    near_times = _near_times(patterns, cells)
    is_rare_pattern = (cells > 0) & (cells * _TIMES <= cells.max())
    figures["pattern_near_times"] = near_times[codes]
    figures["rare_patterns_near"] = np.sum(is_rare_pattern & (near_times >= _TIMES)) / (is_rare_pattern.sum() + 1)
    figures["patterns"] = np.count_nonzero(cells)
    figures["outlines"] = len(outlines.filter(from_numpy(cells > 0)).unique())
    figures["outline_run_share"] = _rarest_run(outlines, cells)[codes]
    figures |= _characters(lineup)
    is_unexpected = np.minimum(figures["triple_chance"], figures["place_chance"]) < _UNEXPECTED
    is_odd = (figures["outline_run_share"] * _TIMES**2 <= 1) & (lineup.cells >= FEWEST_CELLS)
    is_code = "9" in patterns[int(cells.argmax())].as_py() and column.type == "text" and lineup.peers >= _FEWEST_CODES
    breaks_code = is_rare("pattern") & (is_code and cells.max() >= _STRICT * lineup.cells)
    signs = [Sign(OUTLINE, is_odd, usual=usual), Sign(PATTERN, is_rare("pattern"), proven=breaks_code, usual=usual)]
    signs.append(Sign(CHARACTERS, is_unexpected))
    has_usual_outline = figures["outline_share"] == figures["outline_commonest"]
    return Observations(figures, signs, cleared=np.logical_and(has_usual_outline, _are_counted(lineup)))


def _about_the_commonest(patterns: pa.Array, cells: Floats) -> str:
    """Names the commonest pattern, if the column keeps to it. One of signs alone would be the value itself."""
    pattern: str = patterns[int(cells.argmax())].as_py()
    is_plain = len(pattern) <= _LONGEST_NAMED and pattern.isprintable() and not set("Aa9").isdisjoint(pattern)
    return f"The commonest pattern is {pattern}." if is_plain and cells.max() >= _KEPT_TO * cells.sum() else ""


def _are_counted(lineup: Lineup) -> bool:
    """Tells whether the column counts on behind a prefix, with as many digits as it needs: A-9, A-10."""
    text = lineup.values.trimmed
    is_counted = matches(text, r"\D+[1-9]\d*\D*") & (lineup.weights == 1)
    starts_small = (is_counted & matches(text, r"\D+\d\d?\D*")).any()
    return bool(starts_small and is_counted.sum() >= _NEARLY_ALL * lineup.cells)


def outlines_of(patterns: pa.Array) -> pa.Array:
    """Returns the patterns without their lengths: `Aaaa 99` becomes `Aa 9`. Two capitals stand for any more."""
    for run, short in (("a+", "a"), ("AA+", "AA"), ("9+", "9")):
        patterns = pc.replace_substring_regex(patterns, run, short)
    return patterns


def _near_times(patterns: pa.Array, cells: Floats) -> Floats:
    """Returns how many times as common as each pattern is the commonest that lies one edit away."""
    common = np.argsort(-cells, kind="stable")[: np.count_nonzero(cells * _TIMES**2 >= cells.sum())]
    nearest, _ = Spellings(patterns.take(from_numpy(common))).nearest(patterns)
    times: Floats = np.append(cells[common], 0)[nearest] / np.maximum(cells, 1)
    return times


def _rarest_run(outlines: pa.Array, cells: Floats) -> Floats:
    """Returns for each outline the share of the cells that have its rarest run of three signs."""
    letters = Letters(pc.binary_join_element_wise(outlines, "\n", ""))
    runs = codes_of(from_numpy(letters.runs(3)))
    return letters.least(np.bincount(runs, cells[letters.owners])[runs] / cells.sum())


def _characters(lineup: Lineup) -> dict[str, Floats | float]:
    """Measures how well the other peers predict each character: by itself, by the two before it, and by its place."""
    letters = Letters(pc.binary_join_element_wise(lineup.folded, "\n", ""))
    # The root keeps one common value from drowning all others, and many slips from vouching for each other.
    weights = np.sqrt(lineup.weights)[letters.owners]

    def others(keys: Ints) -> Floats:
        codes = codes_of(from_numpy(keys))
        without_own: Floats = np.bincount(codes, weights).astype(float)[codes] - weights
        return without_own

    def chances(events: Ints, contexts: Ints) -> Floats:
        return (others(events) + 0.5) / (others(contexts) + 1)

    triples, places = letters.runs(3), np.minimum(letters.places, _FIRST_PLACES)
    after_two = chances(triples, letters.before(triples))
    in_place = chances(letters.points * (_FIRST_PLACES + 1) + places, places)
    least, mean = letters.least(after_two), letters.mean(np.log(after_two))
    usual = np.average(mean, weights=lineup.weights)
    return {
        "character_share": letters.least(others(letters.points)) / np.sqrt(lineup.weights).sum(),
        "triple_chance": least,
        "triple_chance_usual": float(np.median(least[: lineup.peers])),
        "triple_surprise": (usual - mean) * letters.lengths,
        "triple_surprise_usual": -usual,
        "triples_unseen": letters.mean((others(triples) < 0.5).astype(float)) * letters.lengths,
        "place_chance": letters.least(in_place),
        "place_chance_usual": float(np.median(letters.least(in_place)[: lineup.peers])),
    }
