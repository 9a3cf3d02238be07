"""Sending the change feed out: subscriptions and watches."""
