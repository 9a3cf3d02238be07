"""Gapless: a complete SQL mirror of GitHub issues, pull requests, discussions and releases."""

__version__ = "0.3.2"
