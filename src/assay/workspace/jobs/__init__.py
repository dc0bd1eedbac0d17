"""Stored jobs and their runs."""
