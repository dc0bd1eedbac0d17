from collections import Counter

import pyarrow.compute as pc

from assay.jobs.analyser import AnalysedColumn, MeasureAnalyser, Measures
from assay.values.buffers import as_numpy
from assay.values.counted import Counted

_ASCII = "Latin, ASCII"
_OTHERS = (
    "Arabic Armenian Bengali Cyrillic Devanagari Georgian Greek Gujarati Gurmukhi Han Hangul Hebrew Hiragana Kannada "
    "Katakana Malayalam Oriya Syriac Tamil Telugu Thaana Thai"
)
_PATTERNS = {
    _ASCII: r"[!-/:-~]",
    "Latin, non-ASCII": r"[^\P{Latin}[:ascii:]]",
    **{script: rf"[^\P{{{script}}}\p{{Nd}}]" for script in _OTHERS.split()},
}


class CountScriptsStep(MeasureAnalyser):
    """Counts the cells that hold a character of each script, such as Greek. Digits and spaces belong to none."""

    TITLE = "Scripts"

    def measure(self, subject: AnalysedColumn) -> Measures:
        found = sum(subject.counted.map(_count), Counter[str]())
        return {script: found[script] for script in sorted(_PATTERNS)}


def _count(values: Counted) -> Counter[str]:
    beyond_ascii = values.where(~as_numpy(pc.string_is_ascii(values.text)))
    found: Counter[str] = Counter()
    for script, pattern in _PATTERNS.items():
        some = values if script == _ASCII else beyond_ascii
        if len(some):
            found[script] = int(some.counts @ as_numpy(pc.match_substring_regex(some.text, pattern)))
    return found
