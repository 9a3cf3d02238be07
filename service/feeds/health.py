"""What `health` says about subscriptions and watches."""

from service.context import Context
from service.work.findings import Finding


def findings(context: Context) -> list[Finding]:
    return []
