"""Writes a copy of an xlsx workbook in which some cells are marked or mended, and all else is as it was."""
