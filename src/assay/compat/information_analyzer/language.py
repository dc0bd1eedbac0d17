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
class Node:
    kind: str
    """`number`, `text`, `null`, `variable`, `call`, `figure`, `negative`, or an operator or keyword."""
    parts: tuple["Node", ...] = ()
    text: str = ""
    """A literal's value; or the name of a variable, function or figure; or the operator of `occurs`."""
    levels: int = 1

    def walk(self) -> Iterator["Node"]:
        yield self
        for part in self.parts:
            yield from part.walk()


@dataclass(frozen=True)
class _Token:
    kind: str
    """`number`, `name`, `text`, `other`, `end`, or the keyword or sign itself."""
    text: str
    place: int


def parse_expression(text: str) -> Node:
    if len(text) > MOST_CHARACTERS:
        raise AssayError(f"The expression is longer than {MOST_CHARACTERS:,} characters. Split it up.")
    return _Parser(text).whole()


def _tokens(text: str) -> Iterator[_Token]:
    for match in _TOKEN.finditer(text):
        kind = str(match.lastgroup)
        value = match[kind]
        if kind == "text":
            value = re.sub(r"\\(['\\])", r"\1", value)  # other backslashes belong to regular expressions
        elif kind == "sign" or value.lower() in _KEYWORDS:
            kind = value.lower().replace("!=", "<>")
        yield _Token(kind, value, match.start() + 1)
        if kind == "other":
            break
    yield _Token("end", "", len(text) + 1)


def _too_deep() -> AssayError:
    return AssayError(f"The expression is nested more than {MOST_LEVELS} levels deep. Split it up.")


def _node(kind: str, *parts: Node, text: str = "") -> Node:
    if (levels := 1 + max((part.levels for part in parts), default=0)) > MOST_LEVELS:
        raise _too_deep()
    return Node(kind, parts, text, levels)


class _Parser:
    """Each method reads the operators that bind more tightly than those of the one before it."""

    def __init__(self, text: str) -> None:
        self._ahead = list(_tokens(text))[::-1]
        self._level = 0

    def whole(self) -> Node:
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

    def _inner(self, read: Callable[[], Node] | None = None) -> Node:
        self._level += 1
        if self._level > MOST_LEVELS:
            raise _too_deep()
        node = read() if read else self._joined("or")
        self._level -= 1
        return node

    def _joined(self, word: str) -> Node:
        parts: list[Node] = []
        while not parts or self._take(word):
            parts.append(self._joined("and") if word == "or" else self._condition())
        return _node(word, *parts) if len(parts) > 1 else parts[0]

    def _condition(self) -> Node:
        if self._take("not"):
            return _node("not", self._inner(self._condition))
        if self._take("if"):
            test = self._inner()
            self._expect("'then'", "then")
            return _node("if", test, self._inner(), *([self._inner()] if self._take("else") else []))
        value = self._sum()
        if self._take("not"):
            return _node("not", self._check(value) or self._expect_check())
        return self._check(value) or value

    def _expect_check(self) -> Node:
        raise AssayError(f"At character {self._ahead[-1].place} the expression needs a check, such as 'exists'.")

    def _check(self, value: Node) -> Node | None:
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

    def _listed(self, closing: str) -> list[Node]:
        items = [self._inner()]
        while self._expect(f"',' or {closing!r}", ",", closing).kind == ",":
            items.append(self._inner())
        return items

    def _sum(self) -> Node:
        node = self._product()
        while token := self._take("+", "-"):
            node = _node(token.kind, node, self._product())
        return node

    def _product(self) -> Node:
        node = self._value()
        while token := self._take("*", "/"):
            node = _node(token.kind, node, self._value())
        return node

    def _value(self) -> Node:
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
