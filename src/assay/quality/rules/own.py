"""The rules that a workspace keeps for a table itself."""

from pathlib import Path

from assay.documents import parse_document
from assay.quality.model import OWN_RULES
from assay.quality.rules.rule_set import RuleSet
from assay.quality.rules.rules_of_table import TableRules
from assay.sources.model import RegisteredTable


def parse_own_rules(table: RegisteredTable) -> TableRules:
    """A rule that no longer fits the table, as when its column is gone, will be one broken rule."""
    document = parse_document(table.rules.encode(), Path("the table's own rules"))
    rule_set = RuleSet(document, origin=OWN_RULES, is_stored=True)
    (parsed,) = rule_set.parts
    if len(parsed.content.tables) == 1:  # It can only be meant for this table, as a data contract's is.
        return rule_set.for_registered({table.name: table.name}, lambda _: {table.name})[table.name]
    return rule_set.for_table(table.name)
