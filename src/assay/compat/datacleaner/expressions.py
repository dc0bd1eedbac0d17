"""Text in which `#{name}` stands for a source column: the part of Java's expression language that is supported."""

import re

from assay.compat.datacleaner.plan import Branch, Column, Plan
from assay.errors import AssayError, unknown_name


def filled_in(text: str, sources: list[Column], branch: Branch, plan: Plan, line: int) -> Column:
    """Adds the steps that make a column of it."""

    def add(name: str, label: str, **options: object) -> str:
        into = branch.new_name(label)
        branch.step, branch.outlet = plan.add(name, line, branch, options | {"into": into}), ""
        return into

    end = text.rfind("}") + 1  # after it, each `#{` would be followed to the text's end in vain
    pieces = re.split(r"#\{([^}]*)\}", text[:end])
    pieces[-1] += text[end:]
    names = [
        _source(piece.strip(), sources, branch).used().name
        if at % 2
        else add("Constant", f'"{piece}"', use="constant", value=piece)
        for at, piece in enumerate(pieces)
        if at % 2 or piece or not text
    ]
    if len(pieces) == 1:
        return Column(branch, names[0], f'"{text}"')
    return Column(branch, add("Expression", text, use="concatenate", columns=names), text)


def _source(name: str, sources: list[Column], branch: Branch) -> Column:
    if not re.fullmatch(r"[^\W\d]\w*", name):
        raise AssayError(f"The expression #{{{name}}} is not supported. Only a source column's name may stand there.")
    known = {column.label.replace(" ", "_"): column for column in sources if column.branch is branch}
    if name not in known:
        raise unknown_name("source column", name, known)
    return known[name]
