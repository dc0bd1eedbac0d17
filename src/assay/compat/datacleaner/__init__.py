"""Translates DataCleaner's jobs and configuration into Assay jobs, and prints their results in DataCleaner's layout.

`translation` walks the job's XML. For each component it calls a function that adds steps to the `plan`, through a
`Use`. Those functions are in `analyzers`, `writers`, `transformers`, `conversions`, `combiners` and `filters`.
"""
