"""Real web and worker processes on a given database and Redis, as on Heroku, with the simulator as GitHub."""

import os
from contextlib import suppress
from pathlib import Path

import httpx
from sqlalchemy import text

from service.db.engine import Database
from service.settings import Settings
from tests.support.harness import ADMIN_TOKEN
from tests.support.processes import WEB, WORKER
from tests.support.servers import free_port, wait_for
from tests.support.world import differences


class Deployment:
    def __init__(self, github, processes, database_url, redis_url, **settings):
        self.github, self.processes = github, processes
        self.settings = github.environment() | {
            "DATABASE_URL": database_url,
            "REDIS_URL": redis_url,
            "GAPLESS_HOME": str(processes.folder),
            "GAPLESS_ADMIN_TOKEN": ADMIN_TOKEN,
            "GAPLESS_SECRET_KEY": "test-secret-key",
            "WEB_CONCURRENCY": "1",
            **settings,
        }
        self.db = Database(Settings(database_url=database_url, _env_file=None))
        self.http = httpx.Client(headers={"Authorization": f"Bearer {ADMIN_TOKEN}"}, timeout=15, trust_env=False)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.http.close()
        self.db.close()

    def start_web(self, port=None):
        port = port or free_port()
        web = self.processes.start([*WEB, "--bind", f"127.0.0.1:{port}"], self.settings)
        web.port, web.url = port, f"http://127.0.0.1:{port}"
        return web

    def start_worker(self, command=WORKER):
        return self.processes.start(command, self.settings)

    def serves(self, web):
        with suppress(httpx.TransportError):
            return self.http.get(f"{web.url}/healthz").status_code == 200
        return False

    def deliver(self, webhook, web):
        """The status, or None if nobody answered."""
        return self.github.webhooks.deliver(webhook, f"{web.url}/webhooks/github")

    def rows(self, sql, **parameters):
        with self.db.read() as connection:
            return connection.execute(text(sql), parameters).all()

    def value(self, sql, **parameters):
        return next((row[0] for row in self.rows(sql, **parameters)), None)

    def execute(self, sql, **parameters):
        with self.db.write() as connection:
            connection.execute(text(sql), parameters)

    def differences(self):
        return differences(self.db, self.github)

    def wait_until_mirrored(self):
        live = "select count(*) from repositories where mirror_state = 'live'"
        wait_for(lambda: self.value(live) == len(self.github.store.visible("repositories")), 240, "the backfill")


def members(process):
    """The ids of the living processes in the group that `process` leads, itself included. Linux only."""
    found = []
    for entry in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            state, _, group, *_ = status(entry.name)
            if int(group) == process.pid and state != "Z":
                found.append(int(entry.name))
    return sorted(found)


def children(process):
    return [pid for pid in members(process) if pid != process.pid]


def status(pid):
    """The fields of /proc/PID/stat, from the third on."""
    return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()


def cpu_seconds(*processes):
    ticks = sum(int(field) for process in processes for pid in members(process) for field in status(pid)[11:13])
    return ticks / os.sysconf("SC_CLK_TCK")


def resident_megabytes(pid):
    """Without the pages of files, which the kernel takes back as it likes and which could hide a leak."""
    _, resident, of_files, *_ = map(int, Path(f"/proc/{pid}/statm").read_text().split())
    return (resident - of_files) * os.sysconf("SC_PAGE_SIZE") / 2**20
