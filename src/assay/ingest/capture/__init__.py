"""Reads a group's tables from their source, whole or since a cursor."""
