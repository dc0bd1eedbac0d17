"""Rules and metrics: their file, and their evaluation."""

from assay.quality.rules.evaluation import Evaluation, evaluate
from assay.quality.rules.rule_set import RuleSet, TableRules, load_rules

__all__ = ["Evaluation", "RuleSet", "TableRules", "evaluate", "load_rules"]
