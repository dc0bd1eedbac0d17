"""CSV and other delimited or fixed-width text."""
