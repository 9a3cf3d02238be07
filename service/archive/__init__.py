"""The mirror as Markdown files, filed by release."""
