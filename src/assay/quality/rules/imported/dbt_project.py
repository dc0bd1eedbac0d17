"""What a dbt project says outside its properties files: the settings of its tests, and the names of its tables."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from assay import reach
from assay.quality.rules.file_search import files_below, start_of
from assay.quality.rules.imported.arguments import Arguments
from assay.quality.rules.imported.translation import Translation

PROJECT_FILE = "dbt_project.yml"
MODEL_KINDS = ("models", "seeds", "snapshots")
_SETTINGS = ("severity", "warn_if", "error_if", "enabled", "where", "limit", "fail_calc")
"""The others have no bearing on a verdict."""
_COMMENT = re.compile(r"(?s)\{#.*?(?:#\}|\Z)")
_CONFIG = re.compile(r"(?s)\{\{-?\s*config\s*\((.*?)(?:\)\s*-?\}\}|\Z)")
_ALIAS = re.compile(r"""\balias["']?\s*[=:]\s*(?:["']([^"'{]+)["']\s*(?:[,}]|$))?""")


def name_singular_tests(project: Translation) -> None:
    project.not_checked += [
        f"The singular test {path.name}: Assay does not run dbt's SQL files; a `query` rule can take its place"
        for folder, path in _sql_files(project, "test-paths", "tests")
        if path.relative_to(folder).parts[0] != "generic"
    ]


def aliases_in_project(project: Translation) -> dict[str, str]:
    """Gives the aliases in `dbt_project.yml`, by the names of their models."""

    def below(name: str, part: Any) -> Iterator[tuple[str, str]]:
        for key, value in part.items() if isinstance(part, dict) else ():
            if key in ("alias", "+alias") and isinstance(value, str):
                yield name, value
            yield from below(key, value)

    return {name: alias for kind in MODEL_KINDS for name, alias in below(kind, project.document.root.get(kind))}


def aliases_in_sql(projects: Sequence[Translation], others: Sequence[Translation]) -> dict[str, str]:
    """Looks at the models of the projects, and at those beside a properties file. Jinja comes back as `{{ }}`."""
    paths = {path for project in projects for _, path in _sql_files(project, "model-paths", "models")}
    for folder in {out.document.path.parent for out in others if out.document.is_on_disk}:
        paths.update(path for path in folder.glob("*.sql") if reach.current.allows(path) and path.is_file())
    return {
        path.stem: alias[1] or "{{ }}"
        for path in sorted(paths)
        for config in _CONFIG.findall(_COMMENT.sub("", start_of(path).decode(errors="replace")))
        if (alias := _ALIAS.search(config))
    }


def _sql_files(project: Translation, key: str, default: str) -> Iterator[tuple[Path, Path]]:
    """Yields each file after its folder. Only the folders inside a project on disk are searched."""
    document = project.document
    for name in Arguments(document, document.root, 1).optional_texts(key) or [default]:
        folder = document.path.parent / name
        is_inside = not Path(name).is_absolute() and ".." not in Path(name).parts
        if document.is_on_disk and is_inside and reach.current.allows(folder) and os.path.isdir(folder):  # noqa: PTH112
            yield from ((folder, path) for path in files_below(folder, (".sql",)))


def default_settings(path: Path, projects: Sequence[Translation]) -> dict[str, Any]:
    """Gives the settings for the tests in one properties file. Those for a deeper folder overrule the others."""
    settings: dict[str, Any] = {}
    path = path.absolute()
    for project in projects:
        folder = project.document.path.absolute().parent
        if not path.is_relative_to(folder):
            continue
        root = Arguments(project.document, project.document.root, 1)
        levels = [root.part("data_tests" if "data_tests" in root else "tests")]
        for name in (root.label("name") or "", *path.parent.relative_to(folder).parts[1:]):
            levels.append(levels[-1].part(name))
        for each in levels:
            given = {key.removeprefix("+"): value for key, value in each.values.items()}
            settings |= {key: value for key, value in given.items() if key in _SETTINGS}
    return settings
