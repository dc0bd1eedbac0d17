rules:
  - {required: email, max_failed: 0.5%}
  - {unique: [order_id, line], name: one row a line}
  - {check: shipped >= placed, where: status = 'shipped', severity: warning}
  - {column: quantity, min: 1, max: 100}
  - {column: status, in: [open, shipped]}
  - {column: country, not_in: [XX]}
  - {column: zip, matches: '\d{5}'}
  - {column: note, length: {max: 200}}
  - {column: placed, type: date}
  - {column: email, class: email}
  - {column: customer_id, references: {source: SOURCE/FILE.csv, column: id}}
  - {column: placed, fresh: 6 hours}
  - {row_count: {min: 1000}}
  - {columns: [order_id, email]}
metrics:
  - {name: revenue, value: sum(amount), min: 0}
dismiss:
  - {column: city, kind: misspelling}
