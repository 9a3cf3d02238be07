"""The one table from task kind to queue and handler."""

from service.feeds import handlers as feeds
from service.merge import handlers as merge
from service.mirror import search_index
from service.ops import heartbeat, prune, requests
from service.sync import handlers as sync
from service.work import queues
from service.work.runner import TURN_SECONDS, Handler, Run


def _scrub_deleted_text(run: Run) -> None:
    while not search_index.scrub(run.context.db, seconds=TURN_SECONDS):
        run.checkpoint()
    run.context.db.empty_log()


_UPKEEP = {
    "scrub": Handler(_scrub_deleted_text, immortal=True, every=lambda _: 3600),
    prune.PRUNE: Handler(prune.prune, immortal=True, every=lambda _: prune.EVERY_SECONDS),
    heartbeat.HEARTBEAT: Handler(
        heartbeat.beat, queues.REALTIME, urgent=True, immortal=True, every=lambda _: heartbeat.EVERY_SECONDS
    ),
}

HANDLERS: dict[str, Handler] = (
    sync.HANDLERS | feeds.HANDLERS | merge.HANDLERS | requests.handlers(requests.KINDS) | _UPKEEP
)
