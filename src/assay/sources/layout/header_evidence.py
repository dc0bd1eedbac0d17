"""Weighs the evidence that a row names the columns below it, and the evidence that it is one of their rows."""

import functools
import itertools
import re
from collections.abc import Sequence

from assay.sources.layout.rows import ROWS_COMPARED, Kind, TextRow, column_kinds, is_typed, kind_of
from assay.values.placeholders import could_be_placeholder

_COLUMN_WORDS = frozenset(
    """
    account address age amount author balance category class code col colour color column comment company count country
    county currency customer date day department description email employee field firstname gender group id item key
    label lastname location month name note notes num number order organisation organization owner phone postcode price
    product qty quantity rate reference region result role score sex size sku source state status street surname team
    text time timestamp title town city type unit url user username value weight year zip
    adresse betrag datum jahr land menge nr nummer ort preis stadt vorname nachname
    année nom numéro pays prix prénom ville año apellido cantidad ciudad fecha nombre país precio nome naam
    """.split()  # noqa: SIM905
)
"""Words that name columns far more often than they fill them."""
_WORD = re.compile(r"[A-Z]?[^\W\d_A-Z]+|[A-Z]+(?![a-z])")
_MOST_WORDS_IN_NAME = 4
_NAME_CHARACTERS_SEARCHED = 100
_LONGEST_COUNTER = 18
_CELLS_PER_CATEGORY = 3
"""A column whose values each fill so many cells, on average, holds categories."""
_CELLS_PER_KNOWN_NAME = 3
"""A column holds people or places if one in so many of its values is on their list."""
_LISTS_OF_NAMES = ("given_names", "surnames", "cities", "us_states")
_ALIKE = {("number", "year"), ("number", "code")}
"""The kinds of a cell and of its column that count as the same. A phone without its dashes is a number."""
_UNIT = (
    r"[(\[]?(?:[%‰€$£¥]|°\s?[CFKNEW]?|deg(?:rees?)?[ _]?\w*|[nµμumcdk]?m\^?[23²³]?|[nµμumk]?g|[µμumcdh]?[lL]|[nµμum]?s"
    r"|sec|min|h|hrs?|days?|years?|yrs?|[kMGh]?(?:Pa|Hz|W|Wh|J|B)|[mk]?[VA]|m?bar|psi|pp[mbt]|rpm|dB|ft|in|lbs?|oz|mph"
    r"|k?cal|mmHg|[µμum]?mol|K|UTC|USD|EUR|GBP|CHF|JPY|pcs|percent)(?:/[\w²³^]{1,4})*[)\]]?"
)
_MARKUP = re.compile(r"\[.+\]|\(.+\)|\{.+\}|#[a-z][a-z_+ ]+")
"""Units in brackets, the ids that survey tools write in braces, and HXL tags."""
_COULD_BE_SECRET = re.compile(r"[:=]|\d.{8}|.{8}\d")


class HeaderCandidate:
    """A row that may be a header, compared with the rows below it.

    Each of its sets holds the positions of the columns that show one sign. A typed column is one of numbers, dates or
    codes. With `id,2024,x@y.org` above `7,3.5,a@b.org`, `labels` is {0}, `periods` {1} and `values` {2}.
    """

    def __init__(self, rows: Sequence[TextRow], index: int, width: int) -> None:
        self.row, self._width = rows[index], width
        fitting = (row for row in rows[index + 1 :] if len(row.cells) == width and not row.is_ruler)
        self.below = list(itertools.islice(fitting, ROWS_COMPARED))
        self.cells = {at: cell for at, cell in enumerate(self.row.cells[:width]) if cell}

    @functools.cached_property
    def kinds(self) -> list[Kind | None]:
        return column_kinds(self.below, self._width)

    @functools.cached_property
    def labels(self) -> set[int]:
        """The columns in which a word stands above numbers, dates or codes."""
        return {at for at in self._above_typed if kind_of(self.cells[at]) == "text"}

    @functools.cached_property
    def values(self) -> set[int]:
        """The columns in which a number, a date or a code stands above its like."""
        pairs = {at: (kind_of(self.cells[at]), self.kinds[at]) for at in self._above_typed}
        return {at for at, (own, kind) in pairs.items() if own == kind or (own, kind) in _ALIKE}

    @functools.cached_property
    def periods(self) -> set[int]:
        """The columns in which a year or a date stands above other things, as where each month has a column."""
        return {at for at in self._above_typed - self.values if kind_of(self.cells[at]) in ("year", "date")}

    @functools.cached_property
    def column_words(self) -> set[int]:
        """The columns in which the cell has a word such as `name` or `price`, and the other cells have none."""
        return {
            at
            for at, cell in self.cells.items()
            if has_column_word(cell) and not any(has_column_word(other) for other in self._column(at) - {cell})
        }

    @functools.cached_property
    def namelike(self) -> set[int]:
        """The columns with any sign that the cell is a name, and not a value."""
        signs = self.labels | self.periods | self.column_words
        texts = (at for at in self.cells.keys() - signs if self.kinds[at] == "text")
        return signs | {at for at in texts if self._stands_out(at)}

    @property
    def is_data(self) -> bool:
        """Whether there is evidence that the row is data. Without any it is the header, by convention."""
        if any(map(_holds_secret, self.cells.values())):
            return True
        if not self.below:
            return all(kind_of(cell) in ("number", "date", "code") for cell in self.row.filled)
        if self._numbers_its_columns:
            return False
        if self.values:
            return self._values_outweigh_names
        if self.column_words or len(self.periods) > 1:
            return False
        text_columns = len(self.cells.keys() - self._above_typed)
        return self._known_values > len(self.labels) and 2 * self._known_values >= text_columns

    @property
    def _values_outweigh_names(self) -> bool:
        starts_with_value = min(self._above_typed) in self.values
        if starts_with_value and len(self.values) >= len(self.column_words):
            return True
        if self.labels & self.column_words:  # such as `price` above numbers
            return False
        if any(self.kinds[at] in ("code", "date") for at in self.values):
            return True  # nobody names a column by one of its emails or dates
        return len(self.values) >= len({self.cells[at] for at in self.labels | self.periods})

    @property
    def is_surely_header(self) -> bool:
        """Whether more than convention speaks for it. `Ann,absent,absent` has labels, but no header repeats them."""
        if self._numbers_its_columns or not self.below:
            return True
        if any(" " not in self.cells[at] for at in self.column_words):  # `Acme Company` may be a value
            return True
        if self.values or self._known_values:
            return False
        words = {self.cells[at] for at in self.labels}
        if len(words) > 1 or len(self.labels) == 1 or len(self.periods) > 1:
            return True
        if len(self.column_words) > 1:
            return True
        names_above_text = self.namelike - self.labels - self.periods
        return bool(names_above_text) and 2 * len(self.namelike) > len(self.cells)

    @property
    def fits_no_typed_column(self) -> bool:
        """Whether it has none of the numbers, dates or codes of the rows below. One word among text may be a slip."""
        if self.values:
            return False
        has_only_labels = bool(self.labels) and self.labels == self.cells.keys()
        return len(self.labels) > 1 or has_only_labels or (self._lacks_key and is_typed(self.kinds[0]))

    def describes(self, names: Sequence[str]) -> bool:
        """Whether the row holds the units or the descriptions of the columns that have these names."""
        if self.values or not self.row.is_all_text:
            return False
        words = {at: cell for at, cell in self.cells.items() if not could_be_placeholder(cell)}
        units = [words[at] for at in self.labels if re.fullmatch(_UNIT, words[at])]
        has_several_labels = len({words[at] for at in self.labels}) > 1
        if any(_spell_the_same(words[at], names[at]) for at in self.labels if at < len(names)):
            return has_several_labels
        is_markup = has_several_labels and all(map(_MARKUP.fullmatch, words.values()))
        # One letter may be a mark, such as `s` for a figure that is suppressed, so it is weak evidence of a unit.
        if words.keys() - self.labels:  # it also has words above text, as a row of data would
            long_units = sum(len(unit) > 1 for unit in units)
            return is_markup or (long_units > 1 and 2 * len(units) > len(self.labels))
        if has_several_labels and self._lacks_key and not any(map(self._recurs, words)):
            return True
        is_one_letter_at_most = re.fullmatch("[A-Za-z]?", "".join(set(units)))
        are_units = 2 * len(units) >= len(words) and not is_one_letter_at_most
        return self._width > 1 and (are_units or is_markup)

    @property
    def _lacks_key(self) -> bool:
        """Whether it lacks what every row below starts with: a date, a year, a running number, or anything at all."""
        keys = self._columns[0]
        if len(keys) < 2 or not all(keys) or could_be_placeholder(self.cells.get(0, "")):  # only data has `unknown`
            return False
        is_counter = all(a.isdecimal() and b == str(int(a[:_LONGEST_COUNTER]) + 1) for a, b in itertools.pairwise(keys))
        return 0 not in self.cells or is_counter or self.kinds[0] in ("date", "year")

    def _recurs(self, at: int) -> bool:
        """Whether the cell stands again in its column. Joined files repeat their header, which does not count."""
        others = (row for row in self.below if not (self.labels and row.cells == self.row.cells))
        return self.cells[at] in self._columns[at] and any(row.cells[at] == self.cells[at] for row in others)

    @functools.cached_property
    def _above_typed(self) -> set[int]:
        """The typed columns in which the row has a cell that is no placeholder."""
        return {at for at, cell in self.cells.items() if is_typed(self.kinds[at]) and not could_be_placeholder(cell)}

    @property
    def _numbers_its_columns(self) -> bool:
        """Whether its cells count up, as pandas' `0,1,2` do, and people's `name,1,2,3` and `country,2023,2024`."""
        numbers = [cell for at, cell in self.cells.items() if at not in self.column_words]
        if len(self.row.cells) < 3 or len(numbers) < 2:
            return False
        has_names = len(numbers) < len(self.cells)
        first = int(numbers[0]) if has_names and (numbers[0] == "1" or kind_of(numbers[0]) == "year") else 0
        return numbers == [str(first + step) for step in range(len(numbers))]

    @functools.cached_property
    def _known_values(self) -> int:
        return sum(map(self._is_known_value, self.cells))

    @functools.cached_property
    def _columns(self) -> list[tuple[str, ...]]:
        return list(zip(*(row.cells for row in self.below), strict=True)) or [()] * self._width

    def _column(self, at: int) -> set[str]:
        return set(self._columns[at]) - {""}

    def _stands_out(self, at: int) -> bool:
        """Whether the column's cells share a style or a few values, and this cell does not."""
        cell, column = self.cells[at], self._column(at)
        if cell in column or could_be_placeholder(cell):
            return False
        is_category = _CELLS_PER_CATEGORY * len(column) <= len(self.below) - self._columns[at].count("")
        styles = set(map(_style, column))
        return is_category or (len(styles) == 1 and _style(cell) not in styles)

    def _is_known_value(self, at: int) -> bool:
        """Whether the cell recurs in its column, or is a code among such codes, or a city among cities."""
        cell, column = self.cells[at], self._column(at)
        if self._recurs(at):
            return True
        if self.kinds[at] != "text":
            return False
        if re.search(r"\d", cell) and all(_shape(other) == _shape(cell) for other in column):
            return True
        return _is_name_among_names(cell, column)


def _is_name_among_names(cell: str, column: set[str]) -> bool:
    from assay.values.classes.vocabulary import plain, words  # few headers are in such doubt

    lists = (names for names in map(words, _LISTS_OF_NAMES) if plain(cell) in names)
    return any(_CELLS_PER_KNOWN_NAME * sum(plain(other) in names for other in column) >= len(column) for names in lists)


def _holds_secret(cell: str) -> bool:
    """Names are never masked, so a password or a key must not become one."""
    if not _COULD_BE_SECRET.search(cell):
        return False
    from assay.values.masking import Mask

    return Mask.FOUND(cell) != cell


def has_column_word(cell: str) -> bool:
    words = _WORD.findall(cell[:_NAME_CHARACTERS_SEARCHED])
    return len(words) <= _MOST_WORDS_IN_NAME and any(word.lower() in _COLUMN_WORDS for word in words)


@functools.lru_cache(1 << 15)
def _style(cell: str) -> tuple[bool, bool, bool]:
    return cell[0].isupper(), cell.isupper(), bool(re.search(r"\d", cell))


def _shape(cell: str) -> str:
    return re.sub(r"\d+", "9", re.sub("[A-Z]", "A", cell))


def _spell_the_same(cell: str, name: str) -> bool:
    """Whether they differ only in case, spaces and punctuation, as `Start Date` and `StartDate` do."""
    own, other = (re.sub(r"[\W_]+", "", text).casefold() for text in (cell, name))
    return bool(own) and own == other
