"""Fill a migrated database with a large, believable mirror, quickly and the same way every time.

Rows go straight into the tables, so the search index is built but there is no change feed.
"""

import itertools
import random
from collections import defaultdict
from datetime import UTC, datetime
from typing import Any, NamedTuple

import msgspec
from sqlalchemy import Connection, Table

from service.db.engine import Database
from service.db.tables import mirror as t
from service.db.types import iso

_FILLER = "the to a is in and it of this that with on for when I not be we but after if can from have".split()  # noqa: SIM905
_TOPICAL = """error test build version fix update file config request fails server user release crash install
    support timeout client cache docs login memory API token database query page upgrade warning slow Windows Linux
    missing header retry worker queue export import parser plugin session thread socket proxy deploy migration schema
    index search upload download button dialog layout theme locale unicode permission webhook certificate regression
    deadlock leak flaky latency overflow scheduler snapshot rollback pagination encoding compression backup""".split()  # noqa: SIM905
_SYLLABLES = [consonant + vowel for consonant in "bdfgklmnprstvz" for vowel in "aiou"]
_NAMES = ["".join(parts) for parts in itertools.islice(itertools.product(_SYLLABLES, repeat=3), 0, None, 9)]
#: Most frequent first, by Zipf's law: filler, the words of the trade, then a long tail of identifiers.
VOCABULARY = [*_FILLER, *_TOPICAL, *_NAMES]
TOPICAL = range(len(_FILLER), len(_FILLER) + len(_TOPICAL))
LABELS = ("bug", "enhancement", "documentation", "question", "good first issue", "performance", "security", "wontfix")
USERS = 500
_MILESTONES = 6
_YEARS = 5 * 365 * 86400
_END = int(datetime(2026, 12, 1, tzinfo=UTC).timestamp())
_REACTIONS = dict.fromkeys(("total_count", "+1", "-1", "laugh", "hooray", "confused", "heart", "rocket", "eyes"), 0)
_ROWS_PER_FLUSH = 20_000


class Filled(NamedTuple):
    id: int
    full_name: str
    threads: int  # Issues and pull requests are numbered from 1 to this.


def fill(
    db: Database,
    *,
    repositories: int = 1,
    issues: int = 1000,
    pulls: int = 0,
    comments: int = 0,
    releases: int = 0,
    seed: int = 0,
    end: float = _END,
) -> list[Filled]:
    """The counts are totals, shared evenly among `acme/repo-0` and so on. History runs for five years up to `end`."""
    with db.write(durable=False) as connection:
        world = _World(connection, random.Random(seed), int(end))
        filled = [
            world.repository(n, *(len(range(n, total, repositories)) for total in (issues, pulls, comments, releases)))
            for n in range(repositories)
        ]
        world.flush()
    if not db.is_sqlite:  # As autovacuum soon would.
        with db.engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
            connection.exec_driver_sql("VACUUM ANALYZE")
    return filled


class _World:
    def __init__(self, connection: Connection, rng: random.Random, end: int) -> None:
        self.connection, self.rng, self.end = connection, rng, end
        self.ids = itertools.count(1_000_000)
        self.waiting: dict[Table, list[dict[str, Any]]] = defaultdict(list)
        self.words = rng.choices(VOCABULARY, [1 / (rank + 2) for rank in range(len(VOCABULARY))], k=400_000)
        for n in range(USERS + 1):
            who = {"login": f"user{n}" if n else "acme", "type": "User" if n else "Organization", "site_admin": False}
            self.add(t.users, id=n + 1, node_id=f"U_{n}", avatar_url=f"https://avatars.example/u/{n + 1}", **who)

    def text(self, fewest: int, most: int) -> str:
        start = self.rng.randrange(len(self.words) - most)
        text = " ".join(self.words[start : start + self.rng.randint(fewest, most)])
        return text[0].upper() + text[1:]

    def user(self) -> int:
        return 2 + int(USERS * self.rng.random() ** 3)  # A few people write most of it.

    def add(self, table: Table, **row: Any) -> None:
        self.waiting[table].append(row)
        if len(self.waiting[table]) >= _ROWS_PER_FLUSH:
            self.flush()

    def owned(self, table: Table, **row: Any) -> int:
        row_id = next(self.ids)
        self.add(table, id=row_id, repository_id=self.repository_id, node_id=f"N_{row_id}", **row)
        return row_id

    def flush(self) -> None:
        for table, rows in self.waiting.items():
            _copy(self.connection, table, rows)
        self.waiting.clear()

    def repository(self, n: int, issues: int, pulls: int, comments: int, releases: int) -> Filled:
        self.repository_id, name, start = n + 1, f"repo-{n}", self.end - _YEARS
        self.add(
            t.repositories,
            id=n + 1,
            name=name,
            full_name=f"acme/{name}",
            owner_id=1,
            node_id=f"R_{n}",
            html_url=f"https://github.example/acme/{name}",
            description=self.text(4, 10),
            private=True,
            archived=False,
            has_issues=True,
            default_branch="main",
            created_at=iso(start),
            updated_at=iso(self.end),
            last_swept_at=iso(datetime.now(UTC)),
            mirror_state="live",
        )
        self.labels = [self.owned(t.labels, name=label, color="d73a4a", default=False) for label in LABELS]
        self.milestones = [
            self.owned(t.milestones, number=m, title=f"v{m}.0", state="open", user_id=2, created_at=iso(start))
            for m in range(1, _MILESTONES + 1)
        ]
        threads = issues + pulls
        pull_numbers = set(self.rng.sample(range(1, threads + 1), pulls))
        replies = [0] * threads
        for _ in range(comments if threads else 0):
            replies[self.rng.randrange(threads)] += 1
        for number, count in enumerate(replies, 1):
            self.thread(number, start + (_YEARS - 86400) * number // threads, count, number in pull_numbers)
        for release in range(releases):
            at = iso(start + _YEARS * (release + 1) // releases)
            tag = f"v{release // 50}.{release // 5 % 10}.{release % 5}"
            self.owned(
                t.releases,
                tag_name=tag,
                name=tag,
                body=self.text(20, 80),
                target_commitish="main",
                assets="[]",
                draft=False,
                prerelease=False,
                user_id=self.user(),
                created_at=at,
                published_at=at,
            )
        return Filled(n + 1, f"acme/{name}", threads)

    def post(self, created: int, updated: int, most_words: int) -> dict[str, Any]:
        return {
            "user_id": self.user(),
            "body": self.text(5, most_words) + ".",
            "author_association": "MEMBER",
            "created_at": iso(created),
            "updated_at": iso(updated),
            "mirror_version": updated,
            "reactions": msgspec.json.encode(_REACTIONS).decode(),
        }

    def thread(self, number: int, created: int, replies: int, is_pull: bool) -> None:
        rng = self.rng
        updated = min(created + int(rng.expovariate(1 / 864_000)), self.end)
        closed = rng.random() < 0.8
        row = self.post(created, updated, 90) | {
            "number": number,
            "title": self.text(4, 10),
            "locked": False,
            "comments": replies,
            "state": "closed" if closed else "open",
            "closed_at": iso(updated) if closed else None,
            "state_reason": "completed" if closed and not is_pull else None,
            "milestone_id": rng.choice(self.milestones) if rng.random() < 0.05 else None,
        }
        if is_pull:
            merged = closed and rng.random() < 0.85
            row |= {
                "issue_id": next(self.ids),
                "issue_node_id": f"I_{number}",
                "issue_updated_at": row["updated_at"],
                "draft": False,
                "merged": merged,
                "merged_at": row["closed_at"] if merged else None,
                "head_ref": f"change-{number}",
                "head_sha": rng.randbytes(20).hex(),
                "head_user_id": 1,
                "base_ref": "main",
                "base_sha": rng.randbytes(20).hex(),
                "head_repository_id": self.repository_id,
                "requested_teams": "[]",
            }
        kind = t.pull_requests if is_pull else t.issues
        self.owned(kind, **row)
        labels, assignees = (
            (t.pull_request_labels, t.pull_request_assignees) if is_pull else (t.issue_labels, t.issue_assignees)
        )
        link = {"repository_id": self.repository_id, labels.c[1].name: number}
        for label_id in rng.sample(self.labels, rng.randrange(3)):
            self.add(labels, **link, label_id=label_id)
        if rng.random() < 0.3:
            self.add(assignees, **link, user_id=self.user())
        for reply in range(1, replies + 1):
            at = created + (updated - created) * reply // replies
            self.owned(t.issue_comments, issue_number=number, **self.post(at, at, 40))


def _copy(connection: Connection, table: Table, rows: list[dict[str, Any]]) -> None:
    """All the rows in one statement: FTS5 writes a segment per statement, and COPY is PostgreSQL's fast path."""
    columns = ", ".join(f'"{name}"' for name in rows[0])
    values = [tuple(row.values()) for row in rows]
    if connection.dialect.name == "sqlite":
        connection.exec_driver_sql(f"CREATE TEMP TABLE staged ({columns})")
        connection.exec_driver_sql(f"INSERT INTO staged VALUES ({', '.join('?' * len(rows[0]))})", values)
        connection.exec_driver_sql(f"INSERT INTO {table.name} ({columns}) SELECT * FROM staged")
        connection.exec_driver_sql("DROP TABLE staged")
        return
    driver: Any = connection.connection.driver_connection
    with driver.cursor() as cursor, cursor.copy(f"COPY {table.name} ({columns}) FROM STDIN") as copy:
        for row in values:
            copy.write_row(row)
