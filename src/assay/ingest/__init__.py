"""Checked copies of databases and files, as Delta tables."""
