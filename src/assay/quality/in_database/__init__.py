"""Rules that a database tests itself, with the result that Assay would give on a copy.

Each rule is planned as for a copy, but over views whose values are terms of the database, and its SQL is translated.
What cannot be translated is tested here, on as little of the table as will do.
"""
