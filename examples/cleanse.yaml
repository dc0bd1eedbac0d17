name: Cleanse customers
options: {out: .}
steps:
  - {name: Customers, use: read, source: customers.csv, max_malformed: 1}
  - {use: fix}
  - {use: change-case, columns: email, case: lower}
  - {name: Dates, use: to-date, columns: signed_up}
  - {name: No email, use: is-null, columns: email}
  - {use: write, from: No email.unmatched, to: '${out}/reachable.csv'}
  - {use: write, from: Dates.rejected, to: '${out}/bad-dates.csv'}
