"""The long chaos run: SIGKILLs, lost Redis data and database crashes, under load, with nobody's help."""

import json
import sys

from tests.support import chaos


def run(quick: bool) -> list[dict[str, object]]:
    deliveries, requests, faults = (2_000, 40, 12) if quick else (50_000, 1_000, 50)
    report = chaos.run(seed=2, deliveries=deliveries, requests=requests, faults=faults)
    for problem in report["problems"][:50]:
        print(problem, file=sys.stderr)
    size = f"{report['deliveries']:,} deliveries, {report['requests']:,} requests and {faults} faults"
    return [
        {
            "measure": f"Lost, repeated, dead or different from GitHub after {size}",
            "value": len(report["problems"]),
            "unit": "problems",
            "target": "0",
            "met": not report["problems"],
        },
        {"measure": "Sends refused or unanswered, and sent again", "value": report["sent_again"], "unit": "sends"},
        {"measure": "Deadlocks logged, and retried", "value": report["deadlocks"], "unit": "deadlocks"},
        {"measure": "From the first delivery until nothing is owed", "value": report["seconds"], "unit": "s"},
    ]


if __name__ == "__main__":
    print(json.dumps(run(quick="--quick" in sys.argv), indent=2))
