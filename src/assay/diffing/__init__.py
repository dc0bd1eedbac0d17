"""Compares two tables, or two sets of tables, cell by cell."""
