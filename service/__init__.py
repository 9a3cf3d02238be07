"""Gapless: a complete SQL mirror of GitHub issues, pull requests, discussions and releases."""
