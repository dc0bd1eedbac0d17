"""Rules and metrics: their file, and their evaluation."""

from assay.quality.rules.evaluation import Evaluation, evaluate
from assay.quality.rules.rule_set import RuleSet
from assay.quality.rules.rules_of_table import TableRules

__all__ = ["Evaluation", "RuleSet", "TableRules", "evaluate"]
