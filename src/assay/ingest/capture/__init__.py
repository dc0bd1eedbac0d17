"""Reads a group's tables from their source."""
