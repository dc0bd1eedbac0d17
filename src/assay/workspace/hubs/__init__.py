"""Hubs, their loads and their stewards' decisions."""
