"""Named values with no table of their own."""

from sqlalchemy import Column, Table, Text

from service.db.tables import metadata
from service.db.types import Json

facts = Table("facts", metadata, Column("name", Text, primary_key=True), Column("value", Json))
