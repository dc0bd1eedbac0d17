"""Keys, links between tables, and dependencies between columns."""
