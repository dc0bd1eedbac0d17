"""Keeps checked copies of databases and files fresh, as Delta tables.

`api` is the way in. A run (`runner`) takes the `steps` in turn: cdc reads changes from the source (`capture`) into
batches, merge folds them into a new version of each table, and switch publishes those versions (`delta_log`).

A run may be killed at any point, so every step writes in the same order: first new `datafiles`, which nothing refers to
yet, and then the `state`, which is replaced at once. Files are deleted only when the stored state no longer needs them.
"""
