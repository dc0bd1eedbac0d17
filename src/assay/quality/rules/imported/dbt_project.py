"""What `dbt_project.yml` says of a project's tests."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from assay import reach
from assay.quality.rules.imported.arguments import Arguments
from assay.quality.rules.imported.translation import Translation

PROJECT_FILE = "dbt_project.yml"
_SETTINGS = ("severity", "warn_if", "error_if", "enabled", "where", "limit", "fail_calc")
"""The others have no bearing on a verdict."""


def name_singular_tests(project: Translation) -> None:
    listed = Arguments(project.document, project.document.root, 1).optional_texts("test-paths") or ["tests"]
    for folder in filter(reach.current.allows, (project.document.path.parent / name for name in listed)):
        project.not_checked += [
            f"The singular test {path.name}: it uses Jinja; a `query` rule can take its place"
            for path in sorted(folder.rglob("*.sql"))
            if path.relative_to(folder).parts[0] != "generic"
        ]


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
