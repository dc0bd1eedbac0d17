"""`assay.load_rules` and `assay.convert`."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from assay.api.context import check_type
from assay.api.documents import as_document
from assay.api.outputs import File
from assay.documents import Document
from assay.errors import AssayError
from assay.quality.rules import RuleSet
from assay.quality.rules.file import RulesDocument
from assay.quality.rules.folders import rules_files_at
from assay.quality.rules.imported.formats import format_of, translate_all
from assay.quality.rules.imported.translation import TranslatedDocument, merged

Rules = File | Mapping[str, Any] | RuleSet
"""What `assay.suggest` returns is among them, since it is a `str`."""


def load_rules(*given: Rules | Sequence[Rules], variables: Mapping[str, object] | None = None) -> RuleSet:
    """Reads and validates rules once, for any number of checks. All that is given adds up.

    Each is a path, a dict in the form of a rules file, a dict that is one rule, what `assay.suggest` or this function
    returned, or a list of those. A path may be a folder or a pattern. `variables` overrule the defaults of the rules'
    own, as `--set` does. A mistake raises `AssayError`.
    """
    listed = [each for part in given for each in (part if isinstance(part, list | tuple) else [part])]
    if len(listed) == 1 and isinstance(listed[0], RuleSet) and not variables:
        return listed[0]
    documents = [document for each in listed if not _is_one_rule(each) for document in _rules_documents(each)]
    if single_rules := [each for each in listed if _is_one_rule(each)]:
        documents.append(as_document({"rules": single_rules}, "rules"))
    if not documents:
        raise AssayError("Give at least one rule, or one rules file.")
    return RuleSet(*documents, variables=_as_texts(variables or {}))


def convert(given: File | Mapping[str, Any]) -> str:
    """Returns the rules of dbt, Soda, Great Expectations or a data contract as the text of one of Assay's files.

    A path may be a folder or a pattern, as for a whole dbt project.
    """
    from assay.quality.conversion import as_yaml

    name = Path(given).name if isinstance(given, str | os.PathLike) else "<rules>"
    documents = [each for each in translate_all(_rules_documents(given)) if isinstance(each, TranslatedDocument)]
    if not documents:
        raise AssayError(f"{name} is no file of dbt, Soda or Great Expectations, and no data contract.")
    document = merged(documents)
    if not any(any(section.values()) for section in document.root["tables"].values()):
        raise AssayError(f"There is no test in {name} that Assay can check.")
    if not document.root.get("variables"):  # Those that lack a default get their values only in a check.
        RuleSet(*documents)
    return as_yaml(document, name)


def _as_texts(variables: object) -> dict[str, str]:
    """Writes each value as it would stand in a file."""
    check_type("variables", variables, Mapping, "a dict")
    texts = as_document(variables, "variables").root if variables else {}
    for name, text in texts.items():
        if not isinstance(text, str):
            raise AssayError(f"The variable {name!r} takes one value: text, a number, a date, a time or a boolean.")
    return dict(texts)


def _is_one_rule(given: object) -> bool:
    of_files = {*RulesDocument.known_keys()} - {"owner"}
    return isinstance(given, Mapping) and given.keys().isdisjoint(of_files) and not format_of(given)


def _rules_documents(given: object) -> list[Document]:
    if isinstance(given, RuleSet):
        return [part.document for part in given.parts]
    if isinstance(given, str) and hasattr(given, "to_dict"):  # It is what `assay.suggest` returned.
        return [as_document(given.to_dict(), "rules")]
    if isinstance(given, str | os.PathLike):
        return rules_files_at(Path(given).expanduser())
    return [as_document(given, "rules")]
