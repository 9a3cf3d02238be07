"""Everything that can happen on GitHub, each with the timestamps and webhooks that it brings."""
