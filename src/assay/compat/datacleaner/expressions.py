"""Translates text in which `#{name}` stands for a source column. No more of Java's expression language is supported."""

import re

from assay.compat.datacleaner.plan import Branch, BranchColumn, JobPlan
from assay.errors import AssayError, unknown_name


def filled_in(text: str, sources: list[BranchColumn], branch: Branch, plan: JobPlan, line: int) -> BranchColumn:
    """Adds the steps that compute the text for each row, and returns the column that they make."""

    def add(name: str, label: str, **options: object) -> str:
        into = branch.new_name(label)
        branch.step = plan.add(name, line, branch, options | {"into": into})
        branch.outlet = ""
        return into

    end = text.rfind("}") + 1  # Beyond this, the pattern would take quadratic time on each unclosed `#{`.
    pieces = re.split(r"#\{([^}]*)\}", text[:end])
    pieces[-1] += text[end:]
    names = []
    for at, piece in enumerate(pieces):
        if at % 2:  # Plain text and column names alternate.
            names.append(_source(piece.strip(), sources, branch).used().name)
        elif piece or not text:
            names.append(add("Constant", f'"{piece}"', use="constant", value=piece))
    if len(pieces) == 1:
        return BranchColumn(branch, names[0], f'"{text}"')
    return BranchColumn(branch, add("Expression", text, use="concatenate", columns=names), text)


def _source(name: str, sources: list[BranchColumn], branch: Branch) -> BranchColumn:
    if not re.fullmatch(r"[^\W\d]\w*", name):
        raise AssayError(f"The expression #{{{name}}} is not supported. Only a source column's name may stand there.")
    known = {column.label.replace(" ", "_"): column for column in sources if column.branch is branch}
    if name not in known:
        raise unknown_name("source column", name, known)
    return known[name]
