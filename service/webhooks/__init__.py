"""The real-time path: the inbox of deliveries, the drain that applies them, and those that were missed.

`web.webhooks` checks a delivery's signature and commits it to the `inbox`. One RQ job, queued unless one is waiting,
runs the `drain`, which takes one `batch` after another: `events` turns each payload into records, `admission` drops
those of accounts that we do not mirror, and `store.sink` writes the rest.
"""
