"""Findings, rules, metrics and drift: what `assay check` reports."""
