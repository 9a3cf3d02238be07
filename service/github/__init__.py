"""Everything that we assume about GitHub: its credentials, limits, APIs and shapes."""
