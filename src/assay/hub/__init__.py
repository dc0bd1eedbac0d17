"""A hub is a master index: it matches members from many systems into entities whose ids last.

A member is one record of one system, such as `crm:17`. An entity is the members that are the same person or thing. A
doubt is a pair that was nearly merged or nearly kept apart, and a decision is a steward's verdict on a pair.

Inside, members and systems go by numbers, and a column by its place: its position in the hub's list of all columns.
"""
