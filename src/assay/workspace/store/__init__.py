"""The workspace's database, its schema, and the encryption of the secrets in it."""
