"""A living master index: members, their entities, and stewards' decisions."""
