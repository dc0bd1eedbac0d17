"""Changes no table. It keeps a release that cannot read sealed keys from opening a workspace that may hold them."""

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    pass
