"""The things that a run can do to a group, one to a module."""
