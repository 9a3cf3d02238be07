"""GitHub's REST API: the routes that a mirror, and the tools compared with it, read."""
