"""HTTP: the webhook route, the APIs and the dashboard."""
