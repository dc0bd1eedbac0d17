"""Finds the rows that are about the same person, organisation or place."""
