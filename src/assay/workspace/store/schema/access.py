"""The tables of users, of the ways in which they sign in, and of the audit log."""

import sqlalchemy as sa

from assay.workspace.store.schema.columns import JSON, Moment, key, metadata, numbered, part_of, required

users = sa.Table(
    "users", metadata, key("name"), required("role"), required("password_hash"), required("created", Moment)
)

tokens = numbered(
    "tokens",
    part_of("user", "users.name"),
    required("label"),
    required("digest"),
    required("created", Moment),
    sa.UniqueConstraint("digest"),
)

failed_sign_ins = numbered(
    "failed_sign_ins",
    required("address"),
    required("name_digest"),  # people type passwords into the wrong field
    required("time", Moment),
    sa.Index(None, "address"),
    sa.Index(None, "name_digest"),
    sa.Index(None, "time"),
)

known_addresses = sa.Table("known_addresses", metadata, part_of("user", "users.name", primary_key=True), key("address"))
"""Where each user has signed in from. Strangers' failures elsewhere do not keep them out there."""

sessions = sa.Table(
    "sessions",
    metadata,
    key("digest"),
    part_of("user", "users.name"),
    required("password_digest"),  # of the user's hash, so that a new password ends the session
    required("ends", Moment),
)

invitations = sa.Table("invitations", metadata, key("digest"), required("ends", Moment))
"""Links that make the first admin."""

audit = numbered(
    "audit",
    required("time", Moment),
    required("user"),
    required("action"),
    required("entity"),
    required("changes", JSON),
    sa.Index(None, "entity", "id"),
)

pending_upgrades = sa.Table("pending_upgrades", metadata, key("name"))
"""The steps of `upgrades.py` that have yet to be carried out."""
