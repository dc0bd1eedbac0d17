"""Soda's filters, whose variables become those of the rules file."""

import re

from assay.quality.rules.imported.arguments import Arguments, untemplated
from assay.quality.rules.imported.portable_sql import portable_expression
from assay.quality.rules.imported.translation import Translation

_QUOTED = re.compile(r"'[^']*'")
_VARIABLE = re.compile(r"\$\{ *(?:var\.)?(?!NOW\b)(\w+) *\}")


def filter_in(given: Arguments, key: str) -> str | None:
    """Soda pastes a variable into its SQL, and Assay takes it as a value. That is the same only inside quotes."""
    if not isinstance(text := given.get(key), str):
        return given.optional(key)
    untemplated(_QUOTED.sub(lambda quoted: _VARIABLE.sub("", quoted[0]), text))
    return portable_expression(_VARIABLE.sub(r"${\1}", text))


def declare_variables(out: Translation, root: Arguments) -> None:
    """Declares those that the translated rules use, with the file's defaults."""
    declared = root.part("variables")
    entries = [entry for table in out.tables.values() for entry in (*table.rules, *table.metrics)]
    for entry in entries:
        for name in _VARIABLE.findall(entry.get("where", "")):
            default = declared.get(name)
            default = declared.part(name).get("default") if isinstance(default, dict) else default
            is_value = isinstance(default, str) and "${" not in default
            out.variables[name], out.variables.lines[name] = default if is_value else None, entry.line
