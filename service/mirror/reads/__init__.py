"""Queries that read the mirror for people and their programs."""
