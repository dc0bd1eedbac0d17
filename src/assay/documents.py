"""The YAML files that users write, as validated models.

Every scalar stays the text that was typed: `NO` is no boolean, and `010` no number, unless a model's field says so.
"""

import ast
import copy
import functools
import inspect
import itertools
import json
import re
import textwrap
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated, Any, ClassVar, Self, TypeVar

import pydantic
import yaml

from assay import reach
from assay.errors import AssayError, unknown_name

MOST_BYTES = 4 << 20
MOST_LEVELS = 40
MOST_VALUES = 500_000
"""Aliases count with all that they stand for, since a few of them can stand for billions of values."""
_CHARACTERS_PER_VALUE = 32
"""A long text counts as several values, or its aliases could stand for terabytes."""

Text = Annotated[str, pydantic.WithJsonSchema({"type": ["string", "number", "boolean"]})]
"""Editors take `010` for a number, and must not mark it as a mistake."""

REFERENCE = re.compile(r"\$\$\{|\$\{(?P<name>[^}]*)\}")
"""`${name}` stands for a job's option or a variable of rules, and `$${` for a plain `${`."""

_JSON_ESCAPES = re.compile(rb"\\\\|\\u[dD][89abAB][0-9a-fA-F]{2}\\u[dD][c-fC-F][0-9a-fA-F]{2}")
"""JSON may write a character such as an emoji in two halves, which YAML refuses."""
_NO_ANCHOR = "This alias has no anchor above it. Put text that starts with * in 'single quotes'."
"""It does not repeat the name, which may be a password that starts with a star."""
_QUOTE_HINT = "Put text with a comma, colon, brace or backslash in 'single quotes'."
_EXPECTED = {
    "string_type": "a single value",
    "list_type": "a list, such as [a, b]",
    "too_short": "at least one entry",
    **dict.fromkeys(["dict_type", "model_type"], "keys with values, such as {key: value}"),
    **dict.fromkeys(["int_parsing", "int_type"], "a whole number"),
    **dict.fromkeys(["bool_parsing", "bool_type"], "true or false"),
}


class Entries(dict[str, Any]):
    """A mapping that knows its lines."""

    def __init__(self, line: int) -> None:
        super().__init__()
        self.line = line
        self.lines: dict[str, int] = {}
        self.nulls: set[str] = set()
        """The keys whose value is the bare word `null`, which other tools' files tell from the text in quotes."""


class Items(list[Any]):
    """A sequence that knows its lines."""

    def __init__(self) -> None:
        super().__init__()
        self.lines: dict[int, int] = {}
        self.nulls: set[int] = set()


class MistakeError(ValueError):
    """A validator raises this. `key` names the entry at fault, so that the message can give its line."""

    def __init__(self, message: object, key: str = "") -> None:
        super().__init__(str(message))
        self.key = key


@functools.cache
def _field_docstrings(model: type) -> dict[str, str]:
    try:
        (definition,) = ast.parse(textwrap.dedent(inspect.getsource(model))).body
    except (OSError, TypeError, SyntaxError):  # A user's step may have no source file.
        return {}
    return {
        ast.unparse(declared.target): inspect.cleandoc(after.value.value)
        for declared, after in itertools.pairwise(ast.iter_child_nodes(definition))
        if isinstance(declared, ast.AnnAssign) and isinstance(after, ast.Expr) and isinstance(after.value, ast.Constant)
        if isinstance(after.value.value, str)
    }


class DocumentModel(pydantic.BaseModel):
    """A mapping in a document. It refuses unknown keys, and remembers its line."""

    model_config = pydantic.ConfigDict(extra="forbid", frozen=True, defer_build=True)
    UNREAD: ClassVar[frozenset[str]] = frozenset()
    """The keys that a document may have, although the model ignores them."""
    _line: int = 1

    @property
    def line(self) -> int:
        return self._line

    @classmethod
    def known_keys(cls) -> list[str]:
        return [field.alias or name for name, field in cls.model_fields.items()]

    @classmethod
    def description_of(cls, name: str) -> str | None:
        """Gives a field's docstring. Pydantic could, but would parse the source of every model at every start."""
        owner = next(each for each in cls.__mro__ if name in inspect.get_annotations(each))
        return cls.model_fields[name].description or _field_docstrings(owner).get(name)

    @classmethod
    def __get_pydantic_json_schema__(cls, core_schema: Any, handler: pydantic.GetJsonSchemaHandler) -> dict[str, Any]:
        schema = handler(core_schema)
        properties = handler.resolve_ref_schema(schema)["properties"]
        for name, key in zip(cls.model_fields, cls.known_keys(), strict=True):
            if key in properties and (description := cls.description_of(name)):
                properties[key]["description"] = description
        return schema

    @classmethod
    def unknown_key(cls, key: str, value: object) -> str:
        message = str(unknown_name("key", key, [*cls.known_keys(), *sorted(cls.UNREAD)]))
        return message if value is not None else f"{message} {_QUOTE_HINT}"

    @pydantic.model_validator(mode="wrap")
    @classmethod
    def _from_entries(cls, given: Any, build: pydantic.ModelWrapValidatorHandler[Self]) -> Self:
        if not isinstance(given, Mapping):
            return build(given)
        known = cls.known_keys()
        for key, value in given.items():
            if key not in known and key not in cls.UNREAD:
                raise MistakeError(cls.unknown_key(key, value), key)
        model = build({key: value for key, value in given.items() if key in known})
        model._line = getattr(given, "line", 1)
        return model


def one_or_more(given: Any) -> Any:
    """A validator for a list that may be written as its only entry: `id` for `[id]`."""
    return [given] if isinstance(given, str) else given


def with_values(text: str, values: Mapping[str, str | None], noun: str) -> str:
    """Replaces each `${name}` by its value. `noun` is what messages call such a name."""

    def value(reference: re.Match[str]) -> str:
        if (name := reference["name"]) is None:
            return "${"
        if name not in values:
            raise unknown_name(noun, name, values)
        if (given := values[name]) is None:
            raise AssayError(f"The {noun} {name!r} has no default. Give it a value with --set {name}=VALUE.")
        return given

    return REFERENCE.sub(value, text)


@dataclass
class Growth:
    """Counts what the values of `${name}` add to one file, since a long value that is often named could fill memory."""

    values: Mapping[str, str | None]
    noun: str
    added: int = 0

    def add(self, text: str) -> list[str]:
        """Call it before a text is filled in. It returns the names that the text uses."""
        names = [reference["name"] for reference in REFERENCE.finditer(text)]
        self.added += sum(len(self.values.get(name) or "") for name in names)
        if self.added > MOST_BYTES:
            raise AssayError(f"The {self.noun}s add more than {MOST_BYTES >> 20} MB to the file.")
        return names


def filled(node: Any, fill: Callable[[str, object, int], str], key: object = None, line: int = 1) -> Any:
    """Copies a part of a document, with `fill(text, key, line)` for each value. No value can change its structure."""
    if isinstance(node, str):
        return fill(node, key, line)
    if not isinstance(node, dict | list):
        return node
    copied, lines = copy.copy(node), getattr(node, "lines", {})
    for place, item in node.items() if isinstance(node, dict) else enumerate(node):
        copied[place] = filled(item, fill, place, lines.get(place, line))
    return copied


Loaded = TypeVar("Loaded", bound=DocumentModel)


@dataclass(frozen=True)
class Document:
    """A parsed YAML file. Its `root` is made of `Entries`, `Items`, text and None."""

    path: Path
    content: bytes
    root: Any
    is_on_disk: bool = field(default=False, kw_only=True)
    """If not, as with an upload, `path` is only a name, and says nothing of the files around it."""

    def error(self, line: int, message: object, name: str | None = None) -> AssayError:
        return _error(self.path, line, message, name)

    def as_model(self, model: type[Loaded], name: str | None = None) -> Loaded:
        """Validates the document. An error gives the line at fault, and the name of the nearest entry that has one."""
        try:
            return model.model_validate(self.root)
        except pydantic.ValidationError as invalid:
            problem = invalid.errors()[0]
        cause = problem.get("ctx", {}).get("error")
        node = self.root
        line = getattr(node, "line", 1)
        subject = "The file"
        for step in (*problem["loc"], getattr(cause, "key", "")):
            if step in getattr(node, "lines", ()):  # the other steps name the member of a union
                line = node.lines[step]
                node = node[step]
                subject = repr(step) if isinstance(step, str) else f"An entry of {subject}"
                if isinstance(node, Entries) and isinstance(node.get("name"), str):
                    name = node["name"]
        raise self.error(line, _message(problem, subject), name)


def _message(problem: Mapping[str, Any], subject: str) -> str:
    """Rewords one of pydantic's errors for someone who writes YAML."""
    match problem["type"]:
        case "value_error":
            return str(problem["ctx"]["error"])
        case "missing":
            return f"The key {problem['loc'][-1]!r} is missing."
        case "too_long":
            return f"{subject} takes at most {problem['ctx']['max_length']:,} entries."
        case kind if kind in _EXPECTED:
            return f"{subject} takes {_EXPECTED[kind]}."
        case _:
            return f"{subject} {problem['msg'].removeprefix('Input ')}."


def read_small_file(path: Path, most_bytes: int = MOST_BYTES) -> bytes:
    """Reads a user's file whole, within the run's limits."""
    try:
        with reach.open_file(path) as file:
            content = file.read(most_bytes + 1)
    except OSError as error:
        raise AssayError(f"Cannot read {path}: {error.strerror or error}.") from None
    if len(content) > most_bytes:
        raise AssayError(f"{path} is larger than {most_bytes >> 20} MB, which is the limit for such a file.")
    return content


def read_document(path: Path) -> Document:
    if (text := reach.current.uploaded(path)) is not None:
        return parse_document(text.encode(), path)
    return replace(parse_document(read_small_file(path), path), is_on_disk=True)


def parse_document(content: bytes, path: Path) -> Document:
    if len(content) > MOST_BYTES:
        raise AssayError(f"{path} is larger than {MOST_BYTES >> 20} MB, which is the limit for a YAML file.")
    try:
        text = _JSON_ESCAPES.sub(_joined_halves, content) if path.suffix.lower() == ".json" else content
        return Document(path, content, _Builder(path, yaml.parse(text, yaml.CBaseLoader)).root())
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark
        if error.context_mark and "end of stream" in str(error.problem):  # the line that opened a quote is more use
            mark = error.context_mark
        problem = f"This is not valid YAML: {error.problem}. Indent evenly, with spaces. {_QUOTE_HINT}"
        raise _error(path, mark.line + 1 if mark else 1, problem) from None
    except yaml.YAMLError:
        raise AssayError(f"{path} is not plain text in UTF-8. Save it with that encoding.") from None


def _joined_halves(escape: re.Match[bytes]) -> bytes:
    return escape[0] if len(escape[0]) == 2 else rb"\U%08x" % ord(json.loads(b'"%s"' % escape[0]))


def _error(path: Path, line: int, message: object, name: str | None = None) -> AssayError:
    within = f", in {name!r}" if name else ""
    return AssayError(f"{path}, line {line}{within}: {message}")


class _Builder:
    """Builds a document from the parser's events, so that a limit is checked before the cost of passing it is paid."""

    def __init__(self, path: Path, events: Iterator[yaml.Event]) -> None:
        self._path, self._events = path, events
        self._anchors: dict[str, tuple[Any, int, int]] = {}
        """Each anchor's node, with its number of values and the levels below it."""
        self._values = self._deepest = 0

    def root(self) -> Any:
        root = None
        for event in self._events:
            if isinstance(event, yaml.NodeEvent):
                node = self._node(event, 0)
                if root is None:
                    root = node
                elif node is not None:
                    raise self._refusal(event, "A second document starts here. Remove the --- before it.")
        if root is None:
            raise AssayError(f"{self._path} is empty.")
        return root

    def _refusal(self, event: yaml.Event, message: object) -> AssayError:
        return _error(self._path, _line_of(event), message)

    def _node(self, event: Any, level: int) -> Any:
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                raise self._refusal(event, _NO_ANCHOR)
            node, size, levels = self._anchors[event.anchor]
            self._count(event, size, level + levels)
            return node
        values_before, deepest_before, self._deepest = self._values, self._deepest, level
        self._count(event, 1 + len(getattr(event, "value", "")) // _CHARACTERS_PER_VALUE, level)
        if event.tag not in (None, "tag:yaml.org,2002:str"):
            raise self._refusal(event, "YAML tags are not supported. Put text that starts with ! in 'single quotes'.")
        if isinstance(event, yaml.ScalarEvent):
            node = event.value if event.value or event.style else None
        elif isinstance(event, yaml.SequenceStartEvent):
            node = self._items(level)
        else:
            node = self._entries(event, level)
        if event.anchor:
            self._anchors[event.anchor] = node, self._values - values_before, self._deepest - level
        self._deepest = max(self._deepest, deepest_before)
        return node

    def _count(self, event: yaml.Event, values: int, level: int) -> None:
        self._values += values
        self._deepest = max(self._deepest, level)
        if level > MOST_LEVELS:
            raise self._refusal(event, f"This is nested more than {MOST_LEVELS} levels deep.")
        if self._values > MOST_VALUES:
            raise self._refusal(event, f"The file holds more than {MOST_VALUES:,} values, with its aliases expanded.")

    def _items(self, level: int) -> Items:
        items = Items()
        while not isinstance(event := next(self._events), yaml.SequenceEndEvent):
            items.lines[len(items)] = _line_of(event)
            if _spells_null(event):
                items.nulls.add(len(items))
            items.append(self._node(event, level + 1))
        return items

    def _entries(self, start: yaml.Event, level: int) -> Entries:
        entries = Entries(_line_of(start))
        merged = []
        while not isinstance(event := next(self._events), yaml.MappingEndEvent):
            key = self._node(event, level + 1)
            value = self._node(value_event := next(self._events), level + 1)
            if not isinstance(key, str):
                raise self._refusal(event, f"A key must be plain text. {_QUOTE_HINT}")
            if key in entries:
                raise self._refusal(event, f"The key {key!r} is already on line {entries.lines[key]}. Keep one.")
            if key == "<<":
                merged += value if isinstance(value, Items) else [value]
            else:
                entries[key], entries.lines[key] = value, _line_of(event)
                if _spells_null(value_event):
                    entries.nulls.add(key)
        for other in merged:
            if not isinstance(other, Entries):
                raise self._refusal(start, "<< takes the alias of a mapping.")
            for key in other:
                if key not in entries:
                    entries[key], entries.lines[key] = other[key], other.lines[key]
                    entries.nulls |= other.nulls & {key}
        return entries


def _spells_null(event: yaml.Event) -> bool:
    return isinstance(event, yaml.ScalarEvent) and not event.style and event.value in ("null", "Null", "NULL", "~")


def _line_of(event: yaml.Event) -> int:
    return int(event.start_mark.line) + 1 if event.start_mark else 1
