"""Other tools' rules as Assay's: dbt, Soda, Great Expectations and data contracts.

A tool's module reads its file, and says of each test what it measures (`measures`) and what is allowed (`thresholds`).
`Translation` collects the rules that result, and the names of the tests that have none.
"""
