"""The database: connections and transactions, tables and migrations. SQLite and PostgreSQL share one path."""
