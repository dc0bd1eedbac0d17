"""Translates the components that work on text."""

import csv
import re

from assay.compat.datacleaner import reference
from assay.compat.datacleaner.component import Input, transformer
from assay.compat.datacleaner.expressions import filled_in
from assay.compat.datacleaner.properties import Property, enum, flag
from assay.compat.datacleaner.use import Use
from assay.errors import AssayError

_TEXT = Input("Column", "String")
_MOST_IN_A_NAME = 5
_MOST_TOKENS = 1_000
_EMAIL = r"(?P<user>[\w.%+-]+)@(?P<domain>[\w.%+-]+\.[\w.%+-]{2,4})"
_NAME_PARTS = {
    **{part: rf"(?P<{part.lower()}>\pL+)" for part in ("FIRSTNAME", "LASTNAME", "MIDDLENAME")},
    "TITULATION": "(?P<titulation>Mr|Ms|Mrs|Hr|Fru|Frk|Miss|Mister)",
}
_NAME_PATTERNS = [
    "FIRSTNAME LASTNAME",
    "TITULATION. FIRSTNAME LASTNAME",
    "TITULATION FIRSTNAME LASTNAME",
    "FIRSTNAME MIDDLENAME LASTNAME",
    "TITULATION. FIRSTNAME MIDDLENAME LASTNAME",
    "LASTNAME, FIRSTNAME",
    "LASTNAME, FIRSTNAME MIDDLENAME",
]
_SIDES = {(True, True): "both", (True, False): "left", (False, True): "right", (False, False): "none"}
_CASES = {
    "UPPER_CASE": ("upper", "Upper case"),
    "LOWER_CASE": ("lower", "Lower case"),
    "CAPITALIZE_WORDS": ("words", "Capitalize every word"),
    "CAPITALIZE_SENTENCES": ("sentence", "Capitalize sentences"),
}
_CASE_DICTIONARIES = [
    Property(name, "Dictionary[]")
    for name in (
        "Dictionaries for casing complete value",
        "Dictionaries for casing individual words",
        "Dictionaries for casing beginning of words",
        "Dictionaries for casing ending of words",
    )
]


@transformer("Concatenator", Input("Columns", many=True), Property("Separator", "String"))
def _concatenate(use: Use) -> None:
    labels = [column.label for column in use.columns]
    more = "..." if len(labels) >= _MOST_IN_A_NAME else ""
    into = use.output(f"Concat of {','.join(labels[:_MOST_IN_A_NAME])}{more}")
    use.step("concatenate", columns=use.names, into=into, separator=use["Separator"])


@transformer(
    "Expression language (EL) transformer",
    Input("Columns", many=True, required=False),
    Property("Expression", "String", required=True),
)
def _expression(use: Use) -> None:
    column = filled_in(use["Expression"], use.sources, use.branch, use.plan, use.node.line)
    use.step("to-text", columns=[column.name], into=[use.output(f"{use.label} (1)")])


@transformer(
    "Dictionary matcher",
    Input("Column"),
    Property("Dictionaries", "Dictionary[]", required=True),
    enum("Output type", "MatchOutputType", TRUE_FALSE="boolean", INPUT_OR_NULL="text"),
)
def _dictionaries(use: Use) -> None:
    branch = use.branch
    is_null = branch.new_name("Is null")
    use.step("is-null", columns=use.names, missing="null", into=is_null)
    for name in use["Dictionaries"]:
        entries = reference.entries(use, "dictionary", name)
        found = branch.new_name(name)
        use.advance(
            branch, "in-dictionary", column=use.column.name, **entries, into=found, when={is_null: ["unmatched"]}
        )
        into = [use.output(f"{use.column.label} in '{name}'", use["Output type"])]
        if use["Output type"] == "boolean":
            use.step("to-boolean", columns=[found], into=into, true=["matched"], false=["unmatched"], otherwise="empty")
        else:
            use.advance(branch, "to-text", columns=use.names, into=into, when={found: ["matched"]})


@transformer(
    "Whitespace trimmer",
    Input("Columns", "String", many=True),
    flag("Trim left", True),
    flag("Trim right", True),
    flag("Trim multiple to single space", False),
)
def _trim(use: Use) -> None:
    sides = _SIDES[use["Trim left"], use["Trim right"]]
    squeeze = use["Trim multiple to single space"] or None
    use.step("trim", columns=use.names, into=use.output_for_each("trimmed"), sides=sides, squeeze=squeeze)


@transformer(
    "Text case transformer", Input("Value", "String"), enum("Mode", "TransformationMode", **_CASES), *_CASE_DICTIONARIES
)
def _case(use: Use) -> None:
    for each in _CASE_DICTIONARIES:
        if use[each.name]:
            raise AssayError(f"The property {each.name!r} is supported only when it is empty.")
    case, suffix = use["Mode"]
    use.step("change-case", columns=use.names, into=use.output_for_each(suffix), case=case)


@transformer(
    "Tokenizer",
    _TEXT,
    Property("Number of tokens", "Integer", 2),
    Property("Delimiters", "char[]", list(" \t\n\r\f")),
    enum("Token target", "TokenTarget", COLUMNS=False, ROWS=True),
    changes_rows=lambda properties: properties["Token target"],
)
def _tokens(use: Use) -> None:
    if not 0 < use["Number of tokens"] <= _MOST_TOKENS:
        raise AssayError(f"The property 'Number of tokens' takes 1 to {_MOST_TOKENS:,}.")
    suffixes = ["token"] if use["Token target"] else [f"token {at + 1}" for at in range(use["Number of tokens"])]
    into = [use.output(f"{use.column.label} ({suffix})") for suffix in suffixes]
    separators = "".join(use["Delimiters"])
    use.step("tokenise", column=use.column.name, into=into, separators=separators, to_rows=use["Token target"])


@transformer(
    "Plain search/replace",
    Input("Value", "String"),
    Property("Replacements", "Map"),
    Property("Search string", "String"),
    Property("Replacement string", "String", ""),
    flag("Replace entire string", False),
    flag("Case sensitive", True),
)
def _replace(use: Use) -> None:
    lines = csv.reader((use["Replacements"] or "").split("\n"), delimiter="=", escapechar="\\")
    pairs = [pair for pair in lines if pair] or [[use["Search string"], use["Replacement string"]]]
    is_whole = use["Replace entire string"]
    if not all(len(pair) == 2 and pair[0] for pair in pairs):
        raise AssayError('The property \'Replacements\' needs a line such as "old"="new" for each replacement.')
    if is_whole and any(old.casefold() in new.casefold() for at, (old, _) in enumerate(pairs) for _, new in pairs[:at]):
        raise AssayError("With 'Replace entire string', a replacement may not hold a later search string.")
    columns = use.names
    into = use.output_for_each("search/replaced")
    for old, new in pairs:
        find = f"(?s)^.*{re.escape(old)}.*$" if is_whole else re.escape(old)
        if not use["Case sensitive"]:
            find = f"(?i){find}"
        use.step("replace", columns=columns, into=into, find=find, with_=new.replace("\\", "\\\\"), regex=True)
        columns = into


@transformer("Email standardizer", Input("Input column", "String"))
def _email(use: Use) -> None:
    into = {"user": use.output("Username"), "domain": use.output("Domain")}
    use.step("extract", column=use.column.name, pattern=_EMAIL, into=into)


@transformer(
    "Name standardizer", Input("Input column", "String"), Property("Name patterns", "String[]", _NAME_PATTERNS)
)
def _name(use: Use) -> None:
    patterns = [
        "".join(_NAME_PARTS.get(piece, re.escape(piece)) for piece in re.split(f"({'|'.join(_NAME_PARTS)})", pattern))
        for pattern in use["Name patterns"]
    ]
    into = {part: use.output(part.title()) for part in _NAME_PARTS}
    for part in _NAME_PARTS:
        if not any(part in pattern for pattern in use["Name patterns"]):
            use.step("constant", into=into.pop(part))
    use.step("extract", column=use.column.name, pattern=patterns, into={part.lower(): into[part] for part in into})


@transformer(
    "Synonym lookup",
    _TEXT,
    Property("Synonym catalog", "SynonymCatalog", required=True),
    flag("Retain original value", True),
    flag("Replace inlined synonyms", True, "Look up every token"),
    enum("Replaced synonyms type", "ReplacedSynonymsType", STRING=None),
    aliases=("Synonym replacement",),
)
def _synonyms(use: Use) -> None:
    use.own_label = f"Lookup: {use['Synonym catalog']}"
    in_words = use["Replace inlined synonyms"]
    found = ("synonyms replaced", "synonyms found", "master terms found")
    into, synonym_into, master_into = (use.output(f"{use.column.label} ({suffix})") for suffix in found)
    use.step(
        "synonyms",
        column=use.column.name,
        into=into,
        synonym_into=synonym_into,
        master_into=master_into,
        match="words" if in_words else "cell",
        unknown="keep" if in_words or use["Retain original value"] else "empty",
        ambiguous="last",
        **reference.entries(use, "synonym catalog", use["Synonym catalog"]),
    )


@transformer(
    "Country standardizer",
    Input("Country column", "String"),
    enum("Output format", "OutputFormat", ISO2="alpha2", ISO3="alpha3", NAME="name"),
    Property("Default country", "Country"),
)
def _country(use: Use) -> None:
    into = use.output_for_each("standardized")
    options = {"to": use["Output format"]}
    use.step("standardise-country", column=use.column.name, into=into[0], **options, otherwise="empty")
    if default := use["Default country"]:
        use.step("to-text", columns=into, null=default.replace("_", " "))
        use.step("standardise-country", column=into[0], **options)
