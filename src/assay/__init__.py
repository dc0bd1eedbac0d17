"""Assay: an open data-quality workbench."""
