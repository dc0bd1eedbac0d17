"""The detectors that compare a cell with other columns and rows.

- Dependencies between rows: `trust` picks them, `groups` counts their values, `dissent` measures the cells that differ,
  and `contradictions` judges those.
- Relations within a row: `formula_search`, `restatements` and `date_order` find `invariants` in a sample of
  `typed_rows`, and `breaches` checks them in all rows.
- `peers` finds the outliers within a category, and `circumstances` clears the cells that another column explains.
"""
