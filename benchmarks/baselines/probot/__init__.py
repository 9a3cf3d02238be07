"""Probot with a handler that upserts one row, installed into this folder on first use."""

import os
import shutil
from pathlib import Path

from benchmarks.support.commands import set_up
from benchmarks.support.report import Unavailable, progress

_FOLDER = Path(__file__).parent


def command() -> list[str]:
    node = shutil.which("node")
    if not node:
        raise Unavailable("Probot needs Node.js, which is not installed")
    wanted, installed = _FOLDER / "package.json", _FOLDER / "node_modules" / ".installed"
    if not installed.exists() or installed.read_bytes() != wanted.read_bytes():
        progress("Installing Probot and compiling better-sqlite3, which takes a few minutes once")
        # Otherwise better-sqlite3 fetches a binary from outside the registry.
        environment = os.environ | {"npm_config_build_from_source": "true"}
        set_up("Probot", ["npm", "install", "--no-package-lock"], cwd=_FOLDER, env=environment)
        shutil.copy(wanted, installed)
    return [node, str(_FOLDER / "app.js")]
