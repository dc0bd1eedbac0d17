name: Cleanse customers
description: Mends what can safely be mended, and keeps the customers who have an email address.
steps:
  - {name: Customers, use: read, source: shop/customers.csv, max_malformed: 1}
  - {name: Mend, use: fix}
  - {name: Dates, use: to-date, columns: signed_up}
  - {name: No email, use: is-null, columns: email}
  - {name: Reachable, use: write, from: No email.unmatched, to: exports/reachable.csv}
  - {name: Bad dates, use: write, from: Dates.rejected, to: exports/bad-dates.csv}
