"""This package's kinds of task."""

from service.work.runner import Handler

HANDLERS: dict[str, Handler] = {}
