"""`assay.suggest`."""

from typing import Any, ClassVar, Unpack

from assay.api.context import ReadingKeywords, read_context
from assay.api.outputs import File, as_paths
from assay.api.result import check_reports
from assay.files import write_texts
from assay.quality.suggest import Suggestion, as_dict, as_yaml, suggest_rules
from assay.sources import find_all


class SuggestResult(str):
    """The text of a rules file. As the `rules` of a check it stands for those rules, and not for a path."""

    FORMATS: ClassVar[tuple[str, ...]] = (".yaml", ".yml")
    tables: list[Suggestion]
    sources: list[str]
    """Where the tables were read. Saving the rules must not replace those files."""

    def to_dict(self) -> dict[str, Any]:
        """Gives the same rules in the file's form, as a copy that may be edited and passed as `rules`."""
        return as_dict(self.tables)

    def save(self, *paths: File) -> None:
        check_reports(targets := as_paths(paths), self.FORMATS, self.sources)
        write_texts(dict.fromkeys(targets, self))


def suggest(
    source: object, *more_sources: object, values: bool = True, **reading: Unpack[ReadingKeywords]
) -> SuggestResult:
    """Drafts rules that this data passes. The keywords are the options of `assay suggest`."""
    with read_context(reading) as context:
        tables = find_all([source, *more_sources], context)
        suggestions = suggest_rules(tables, context, values=values)
    result = SuggestResult(as_yaml(suggestions))
    result.tables = suggestions
    result.sources = [found.location for found in tables]
    return result
