"""The release that each closed item is filed under."""

from alembic import op

from service.db.tables.filing import view_definition

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.create_index("ix_releases_repository_id_tag_name", "releases", ["repository_id", "tag_name"])
    connection = op.get_bind()
    connection.exec_driver_sql(view_definition(connection.dialect))
