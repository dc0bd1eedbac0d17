"""The general connector, which reads any database that SQLAlchemy has a dialect for.

What a known database or its driver does in its own way is in `vendors.py`.
"""
