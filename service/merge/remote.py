"""Where a repository's merges go and under which rules. It comes from settings, never from a request."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlsplit

from service.merge.uris import is_full_ref


def never() -> bool:
    return False


@dataclass(frozen=True)
class Identity:
    name: str
    email: str


@dataclass(frozen=True, kw_only=True)
class Remote:
    """Raises `ValueError` for a setting that cannot work."""

    url: str
    token: str | None = field(default=None, repr=False)
    # What every URI must name: "github.com" and "acme/widgets".
    host: str
    repository: str
    committer: Identity
    git_path: Path
    # Each name gets a directory of its own inside.
    work_directory: Path
    # Where else to look for a commit, such as "refs/queue/*". A destination is ignored.
    refspecs: tuple[str, ...] = ()
    allow_unrelated_histories: bool = False
    check_moved_head: bool = True
    max_push_attempts: int = 5
    git_timeout_seconds: float = 600
    lock_timeout_seconds: float = 60
    # Polled from another thread. Once it is true, git is killed and the run ends in a retryable fault.
    abandoned: Callable[[], bool] = never

    def __post_init__(self) -> None:
        url = urlsplit(self.url)
        # These two messages leave the URL out because it may hold a password.
        if url.scheme not in ("https", "http", "file") and not self.url.startswith("/"):
            raise ValueError("The remote must be an https://, http:// or file:// URL, or an absolute path.")
        if "@" in url.netloc:
            raise ValueError("The remote's URL must not hold credentials. Give the token separately.")
        if not self.git_path.is_absolute():
            raise ValueError(f"The path of git must be absolute, not {str(self.git_path)!r}.")
        if not (self.committer.name.strip() and self.committer.email.strip()):
            raise ValueError("The committer needs a name and an email address.")
        if self.max_push_attempts < 1:
            raise ValueError("The number of push attempts must be at least 1.")
        for source in self.refspec_sources:
            if not is_full_ref(source.replace("*", "x", 1)):
                raise ValueError(f"Refspec {source!r} must be a full ref or a pattern like 'refs/queue/*'.")

    @property
    def refspec_sources(self) -> list[str]:
        return [refspec.removeprefix("+").partition(":")[0] for refspec in self.refspecs]
