"""The release that each closed item is filed under."""

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    pass
