name: sales
description: The shop's customers and orders
source: shop
schedule: {ingest: '@hourly', export: '30 6 * * *'}
overdue: 1 day
tables:
  - {name: customers, mode: files, files: customers.csv, read: {max_malformed: 1}}
  - {name: orders, mode: files, files: orders.csv, export: {to: exports/orders.parquet}}
