"""Databases, each in a folder of its own."""
