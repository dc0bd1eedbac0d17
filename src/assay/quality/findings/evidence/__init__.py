"""Measures the distinct values of a column against each other. Each module measures one thing, and marks its signs."""
