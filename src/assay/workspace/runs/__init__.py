"""The queue of runs, their schedules, and what a run may reach."""
