"""Registered sources, their tables, and projects, with the tables' rules and history."""
