"""The one table from task kind to queue and handler."""

from service.feeds import handlers as feeds
from service.merge import handlers as merge
from service.sync import handlers as sync
from service.work.runner import Handler

HANDLERS: dict[str, Handler] = sync.HANDLERS | feeds.HANDLERS | merge.HANDLERS
