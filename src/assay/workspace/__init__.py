"""Stored state: users, sources, projects, jobs, runs, schedules and the audit log."""
