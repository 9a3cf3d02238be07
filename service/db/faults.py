"""What an error from the database means, and what a person should do about it."""

from sqlalchemy.exc import DBAPIError

_FULL = "The database's disk is full. Free some space; nothing that was stored is lost."
_DAMAGED = "The database is damaged, or is another kind of file. Check DATABASE_URL, or restore a backup."

#: By the start of SQLite's name for an error, or of PostgreSQL's SQLSTATE.
_REMEDIES = {
    "SQLITE_FULL": _FULL,
    "53100": _FULL,
    "SQLITE_IOERR": "The database's disk is full or failing. Check its free space.",
    "SQLITE_BUSY": "Another program is keeping the database locked. End its transaction, and try again.",
    "SQLITE_READONLY": "The database is read-only. Check the permissions of its file and its folder.",
    "SQLITE_CANTOPEN": "Check DATABASE_URL, the permissions of the database's folder, and that its disk is not full.",
    "SQLITE_CORRUPT": _DAMAGED,
    "SQLITE_NOTADB": _DAMAGED,
    "53200": "The database server is out of memory. Give it more, or try again when it is less busy.",
    "25006": "The database is read-only. Point DATABASE_URL at the primary server.",
}


def is_outage(error: BaseException) -> bool:
    """The connection was lost, or PostgreSQL could not be reached. It says nothing about the work in hand."""
    if not isinstance(error, DBAPIError):
        return False
    return error.connection_invalidated or (error.statement is None and getattr(error.orig, "sqlstate", "") is None)


def remedy(error: BaseException, otherwise: str) -> str:
    cause = getattr(error, "orig", None) or error
    code = getattr(cause, "sqlite_errorname", None) or getattr(cause, "sqlstate", None) or ""
    return next((words for start, words in _REMEDIES.items() if code.startswith(start)), otherwise)


def unavailable(error: BaseException) -> str:
    """For a web caller, who may be anyone: it never quotes the error."""
    return f"The database is unavailable. {_FULL if remedy(error, '') == _FULL else 'Try again shortly.'}"
