"""Table groups, their schedules and their runs."""
