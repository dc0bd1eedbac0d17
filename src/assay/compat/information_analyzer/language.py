"""Parses the expressions of rules and metrics."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from assay.errors import AssayError

MOST_CHARACTERS = 20_000
MOST_LEVELS = 25
COMPARISONS = ("=", "<>", "<", "<=", ">", ">=")
_LONE_CHECKS = ("exists", "unique", "is_numeric", "is_date")
_PAIR_CHECKS = ("contains", "matches_regex", "matches_format", "in_reference_column")
_KEYWORDS = {"and", "or", "not", "if", "then", "else", "null", "occurs", "in_reference_list"}
_KEYWORDS |= {*_LONE_CHECKS, *_PAIR_CHECKS}
_TOKEN = re.compile(
    r"(?P<number>[0-9]+\.?[0-9]*|\.[0-9]+)|(?P<name>[^\W\d_][\w?$]*)|'(?P<text>(?:[^'\\]|\\.)*)'"
    r"|(?P<sign><>|!=|<=|>=|[-+*/=<>(){},.])|(?P<other>\S)",
    re.DOTALL,
)


@dataclass(frozen=True)
class Term:
    """A node of an expression's syntax tree."""

    kind: str
    """`number`, `text`, `null`, `variable`, `call`, `figure`, `negative`, or an operator or keyword."""
    parts: tuple["Term", ...] = ()
    text: str = ""
    """A literal's value; or the name of a variable, function or figure; or the operator of `occurs`."""
    levels: int = 1

    def walk(self) -> Iterator["Term"]:
        yield self
        for part in self.parts:
            yield from part.walk()


@dataclass(frozen=True)
class _Token:
    kind: str
    """`number`, `name`, `text`, `other`, `end`, or the keyword or sign itself."""
    text: str
    place: int


def parse_expression(text: str) -> Term:
    if len(text) > MOST_CHARACTERS:
        raise AssayError(f"The expression is longer than {MOST_CHARACTERS:,} characters. Split it up.")
    return _Parser(text).whole()


def _tokens(text: str) -> Iterator[_Token]:
    for match in _TOKEN.finditer(text):
        kind = str(match.lastgroup)
        value = match[kind]
        if kind == "text":
            value = re.sub(r"\\(['\\])", r"\1", value)  # Other backslashes belong to regular expressions.
        elif kind == "sign" or value.lower() in _KEYWORDS:
            kind = value.lower().replace("!=", "<>")
        yield _Token(kind, value, match.start() + 1)
        if kind == "other":
            break
    yield _Token("end", "", len(text) + 1)


def _too_deep() -> AssayError:
    return AssayError(f"The expression is nested more than {MOST_LEVELS} levels deep. Split it up.")


def _node(kind: str, *parts: Term, text: str = "") -> Term:
    levels = 1 + max((part.levels for part in parts), default=0)
    if levels > MOST_LEVELS:
        raise _too_deep()
    return Term(kind, parts, text, levels)


class _Parser:
    """A recursive descent parser. From loosest to tightest: or, and, not and if, checks, sums, products, values."""

    def __init__(self, text: str) -> None:
        self._ahead = list(_tokens(text))[::-1]
        self._level = 0

    def whole(self) -> Term:
        node = self._joined("or")
        self._expect("an operator, a supported check or the end", "end")
        return node

    def _take(self, *kinds: str) -> _Token | None:
        return self._ahead.pop() if self._ahead[-1].kind in kinds else None

    def _expect(self, wanted: str, *kinds: str) -> _Token:
        if token := self._take(*kinds):
            return token
        token = self._ahead[-1]
        if token.kind == "end":
            raise AssayError(f"The expression ends where it needs {wanted}.")
        hint = " Text stands in 'single quotes', with \\' for a quote." if token.kind == "other" else ""
        raise AssayError(f"At character {token.place} the expression needs {wanted}, not {token.text[:40]!r}.{hint}")

    def _inner(self, read: Callable[[], Term] | None = None) -> Term:
        """Reads a nested expression, and limits the depth so that no input can exhaust the call stack."""
        self._level += 1
        if self._level > MOST_LEVELS:
            raise _too_deep()
        node = read() if read else self._joined("or")
        self._level -= 1
        return node

    def _joined(self, word: str) -> Term:
        parts: list[Term] = []
        while not parts or self._take(word):
            parts.append(self._joined("and") if word == "or" else self._condition())
        return _node(word, *parts) if len(parts) > 1 else parts[0]

    def _condition(self) -> Term:
        if self._take("not"):
            return _node("not", self._inner(self._condition))
        if self._take("if"):
            test = self._inner()
            self._expect("'then'", "then")
            branches = [self._inner()]
            if self._take("else"):
                branches.append(self._inner())
            return _node("if", test, *branches)
        value = self._sum()
        if not self._take("not"):
            return self._check(value) or value
        if check := self._check(value):
            return _node("not", check)
        raise AssayError(f"At character {self._ahead[-1].place} the expression needs a check, such as 'exists'.")

    def _check(self, value: Term) -> Term | None:
        if token := self._take(*_LONE_CHECKS):
            return _node(token.kind, value)
        if token := self._take(*COMPARISONS, *_PAIR_CHECKS):
            return _node(token.kind, value, self._sum())
        if self._take("occurs"):
            operator = self._expect("a comparison, as in occurs > 1", *COMPARISONS)
            return _node("occurs", value, self._sum(), text=operator.kind)
        if self._take("in_reference_list"):
            self._expect("a list, such as {'a','b'}", "{")
            return _node("in_reference_list", value, *self._listed("}"))
        return None

    def _listed(self, closing: str) -> list[Term]:
        items = [self._inner()]
        while self._expect(f"',' or {closing!r}", ",", closing).kind == ",":
            items.append(self._inner())
        return items

    def _sum(self) -> Term:
        node = self._product()
        while token := self._take("+", "-"):
            node = _node(token.kind, node, self._product())
        return node

    def _product(self) -> Term:
        node = self._value()
        while token := self._take("*", "/"):
            node = _node(token.kind, node, self._value())
        return node

    def _value(self) -> Term:
        token = self._expect("a value", "number", "text", "name", "null", "(", "-")
        if token.kind == "-":
            return _node("negative", self._inner(self._value))
        if token.kind == "(":
            node = self._inner()
            self._expect("an operator, a supported check or ')'", ")")
            return node
        if token.kind == "name" and self._take("("):
            return _node("call", *([] if self._take(")") else self._listed(")")), text=token.text)
        node = _node("variable" if token.kind == "name" else token.kind, text=token.text)
        if token.kind in ("name", "text") and self._take("."):
            return _node("figure", node, text=self._expect("a figure, such as percent_met", "name").text)
        return node
