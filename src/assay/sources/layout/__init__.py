"""Finds a table's header and footer among the rows of a CSV file or a sheet."""
