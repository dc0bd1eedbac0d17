"""Jobs: graphs of named steps that read, change, analyse and write rows.

`definition` validates a job file, `planner` connects its steps and runs them, `flow` carries the rows between them,
and `step` has the base classes that the built-in steps in `steps/` and those of other packages extend.
"""
