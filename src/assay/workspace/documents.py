"""Parses the YAML files that the workspace stores: jobs, table groups and rules."""

from pathlib import Path
from typing import TYPE_CHECKING

from assay.workspace.places.locations import refuse_passwords

if TYPE_CHECKING:
    from assay.documents import Document


def parsed(text: str, file_name: str) -> "Document":
    """Parses a file that is to be stored. Every user can read it, so one that holds a password is refused."""
    from assay.documents import parse_document

    document = parse_document(text.encode(), Path(file_name))
    refuse_passwords(document)
    return document


def check_rules(text: str, file_name: str) -> None:
    """Refuses a rules file that is not valid."""
    from assay.quality.rules.rule_set import RuleSet

    RuleSet(parsed(text, file_name))


def folder_of(file_name: str) -> Path | None:
    """Returns the folder that a stored file's relative paths start at. Only a local command stores a whole path."""
    path = Path(file_name)
    return path.parent if path.is_absolute() else None
