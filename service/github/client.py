"""One authenticated, budgeted call to GitHub, with every failure sorted into `faults`.

githubkit's cache and retries are off: the cache hides 304s, and the retries sleep inside the job.
"""

import hashlib
import ssl
import time
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cache
from typing import Any, Self

import httpx

from service.context import Context
from service.github import budget, credentials, installations, wire
from service.github.budget import APP, GRAPHQL, REST, TOKEN, Call, Governor, Priority
from service.github.credentials import Credentials
from service.github.faults import BadCredentials, Refused, TooHeavy
from service.mirror.records import Channel, Malformed, Source, to_time

PAGE_SIZE = 100
TIMEOUT = httpx.Timeout(15, connect=5)  # GitHub itself gives up on a request after ten seconds.


@dataclass(frozen=True)
class Reply:
    status: int
    body: Any
    etag: str | None
    next_url: str | None
    asked_at: float
    skew: float

    @property
    def github_time(self) -> float:
        return self.asked_at + self.skew

    def source(self, channel: Channel, *, backfill: bool = False) -> Source:
        return Source(channel, self.asked_at, self.skew, backfill)


class _TokenRefused(Exception):
    pass


class Api:
    """GitHub as one caller sees it: an installation's id, `budget.TOKEN` or `budget.APP`. Use it in `with`."""

    def __init__(
        self,
        context: Context,
        caller: int,
        priority: Priority = Priority.BACKGROUND,
        *,
        using: Credentials | None = None,
    ) -> None:
        from githubkit import GitHub  # Slow to import, and the webhook path never needs it.

        self.context = context
        self.caller = caller
        self.credentials = using or credentials.load(context)
        secret = self.credentials.token if caller == TOKEN else self.credentials.private_key if caller == APP else ""
        self._governor = Governor(context, caller, hashlib.sha256((secret or "").encode()).hexdigest()[:8], priority)
        self._token: tuple[str, float] | None = None
        self._accepted: str | None = None  # The last secret that GitHub took.
        self._base = httpx.URL(context.settings.github_api_url + "/")
        self._github = GitHub(
            base_url=str(self._base),
            user_agent="gapless",
            follow_redirects=False,
            timeout=TIMEOUT,
            ssl_verify=_tls(),
            http_cache=False,
            auto_retry=False,
        )
        self._open = ExitStack()

    @classmethod
    def for_installation(cls, context: Context, installation_id: int | None, priority: Priority) -> Self:
        """The caller that reads a repository: its installation's, or the token's when there is no App."""
        found = credentials.load(context)
        caller = installation_id if found.is_app else TOKEN if found.token else None
        if caller is None:
            reason = "No installation of the App is known to cover it." if found.is_app else "No credentials are set."
            raise BadCredentials(reason, until=time.time() + context.settings.gapless_sweep_seconds)
        return cls(context, caller, priority, using=found)

    def __enter__(self) -> Self:
        self._open.enter_context(self._github)
        return self

    def __exit__(self, *_error: object) -> None:
        self._open.close()

    def get(self, path: str, *, etag: str | None = None) -> Reply:
        """`path` is relative to the API's root, or is a link that GitHub gave us. A 304 is a reply."""
        return self.request("GET", path, headers={"If-None-Match": etag} if etag else {})

    def find(self, path: str) -> Reply | None:
        """As `get`, but it follows one rename, and gives None for a 404."""
        try:
            try:
                return self.get(path)
            except Refused as refusal:
                if refusal.status in (301, 302, 307) and refusal.location:
                    return self.get(refusal.location)
                raise
        except Refused as refusal:
            if refusal.status == 404:
                return None
            raise

    def pages(self, path: str) -> Iterator[Reply]:
        url: str | None = f"{path}{'&' if '?' in path else '?'}per_page={PAGE_SIZE}"
        while url:
            reply = self.get(url)
            yield reply
            url = reply.next_url

    def graphql(self, query: str, variables: dict[str, Any]) -> Reply:
        """The whole answer, `errors` included. A rate limit under HTTP 200 is raised like any other."""
        url = self._base.join("../graphql" if self._base.path.endswith("/api/v3/") else "graphql")
        return self.request("POST", str(url), json={"query": query, "variables": variables}, resource=GRAPHQL)

    def request(
        self, method: str, path: str, *, json: Any = None, headers: dict[str, str] | None = None, resource: str = REST
    ) -> Reply:
        # Whatever host a link names, the credentials go only to ours.
        url = self._base.copy_with(raw_path=self._base.join(path).raw_path)
        try:
            return self._attempt(method, url, json, headers or {}, resource, may_renew=self.caller > 0)
        except budget.Doubtful:
            report = self._rate_limit()
            self._governor.correct(resource, _body(report) if isinstance(report, httpx.Response) else None)
            return self.request(method, path, json=json, headers=headers, resource=resource)
        except _TokenRefused:
            self.bearer(refused=True)
            return self._attempt(method, url, json, headers or {}, resource, may_renew=False)

    def bearer(self, *, refused: bool = False) -> str:
        """The secret that this caller presents."""
        if self.caller == APP:
            return self.credentials.app_jwt()
        if self.caller == TOKEN:
            return self.credentials.token or ""
        if refused or not self._token or self._token[1] < time.time() + installations.RENEW_SECONDS:
            bad = self._token[0] if refused and self._token else None
            self._token = installations.shared_token(
                self.context, self.caller, self._mint, refused=bad, had_worked=bad == self._accepted
            )
        return self._token[0]

    def _mint(self) -> tuple[str, float]:
        with Api(self.context, APP, Priority.URGENT, using=self.credentials) as app:
            try:
                reply = app.request("POST", f"app/installations/{self.caller}/access_tokens")
            except Refused as refusal:
                reason = f"GitHub issues no token for installation {self.caller}: {refusal.message}"
                raise BadCredentials(reason, until=time.time() + 60) from None
        return reply.body["token"], to_time(reply.body["expires_at"]).timestamp() - reply.skew

    def _attempt(
        self, method: str, url: httpx.URL, json: Any, headers: dict[str, str], resource: str, *, may_renew: bool
    ) -> Reply:
        secret = self.bearer()
        headers = headers | {
            "Authorization": f"Bearer {secret}",
            "X-GitHub-Api-Version": self.context.settings.github_api_version,
        }
        with self._governor.call(resource) as call:
            asked_at = time.time()
            response = self._send(method, url, json, headers)
            if isinstance(response, httpx.Response) and response.status_code < 500:
                body = _body(response)
                self._sort(call, response, body, may_renew)
            elif self._is_outage(response):
                cause = f"HTTP {response.status_code}" if isinstance(response, httpx.Response) else repr(response)
                reason = f"GitHub's API at {self._base.host} is unreachable ({cause}). Check GITHUB_API_URL."
                call.pause = ("outage", reason, None)
        if not isinstance(response, httpx.Response):
            raise TooHeavy(f"GitHub gave no answer to {url.path}: {response!r}")
        if response.status_code >= 500 or (response.status_code == 200 and body is None):
            raise TooHeavy(f"GitHub answered {response.status_code} to {url.path}, with no usable body.")
        self._accepted = secret
        if response.status_code >= 300 and response.status_code != 304:
            raise Refused(response.status_code, _message(body), url.path, response.headers.get("location"))
        link = response.links.get("next", {}).get("url")
        next_url = str(url.join(link)) if link else None
        if next_url and httpx.URL(next_url).raw_path == url.raw_path:
            raise TooHeavy(f"GitHub's link to the next page of {url.path} leads back to the same page.")
        skew = budget.clock_skew(response.headers, asked_at)
        return Reply(response.status_code, body, response.headers.get("etag"), next_url, asked_at, skew)

    def _send(
        self, method: str, url: httpx.URL, json: Any, headers: dict[str, str]
    ) -> httpx.Response | httpx.HTTPError:
        from githubkit.exception import RequestError, RequestFailed

        try:
            return self._github.request(method, url, json=json, headers=headers).raw_response
        except RequestFailed as failure:
            return failure.response.raw_response
        except RequestError as error:
            if isinstance(error.exc, httpx.HTTPError):
                return error.exc
            raise error.exc from None  # Not the network's doing: RQ's timeout, for one.

    def _is_outage(self, failure: httpx.Response | httpx.HTTPError) -> bool:
        """One request failing must not pause every repository, so try another before saying so."""
        if isinstance(failure, httpx.ConnectError | httpx.ConnectTimeout):
            return True
        probe = self._rate_limit()
        return not isinstance(probe, httpx.Response) or probe.status_code >= 500

    def _rate_limit(self) -> httpx.Response | httpx.HTTPError:
        """The one call that costs no budget."""
        return self._send("GET", self._base.join("rate_limit"), None, {"Authorization": f"Bearer {self.bearer()}"})

    def _sort(self, call: Call, response: httpx.Response, body: Any, may_renew: bool) -> None:
        call.headers, status, message = response.headers, response.status_code, _message(body)
        errors = (body.get("errors") or []) if status == 200 and isinstance(body, dict) else []
        flagged = any(error.get("type") in ("RATE_LIMITED", "RATE_LIMIT") for error in errors)
        flagged |= bool(errors) and "rate limit" in message.lower()
        secondary = "secondary rate" in message.lower() or "abuse" in message.lower()
        retry_after = response.headers.get("retry-after", "")
        spent = response.headers.get("x-ratelimit-remaining") == "0"
        if status == 401:
            if may_renew:
                raise _TokenRefused
            setting = (
                "GITHUB_TOKEN" if self.caller == TOKEN else "GITHUB_APP_ID, the App's key and this machine's clock"
            )
            call.pause = ("credentials", f"GitHub refused our credentials ({message}). Check {setting}.", None)
        elif status not in (403, 429) and not flagged and not (errors and secondary):
            call.healthy = True
        elif retry_after.isdigit() or secondary or (status == 429 and not spent):
            seconds = int(retry_after) if retry_after.isdigit() else None
            call.pause = ("limit", "GitHub's secondary rate limit asks us to slow down.", seconds)
        elif spent or flagged or "rate limit" in message.lower():
            call.exhausted = True
        else:
            call.healthy = True  # A 403 about permissions.


def _body(response: httpx.Response) -> Any:
    try:
        return wire.decode(response.content)
    except Malformed:
        return None


def _message(body: Any) -> str:
    if not isinstance(body, dict):
        return ""
    first_error = next((error for error in body.get("errors") or [] if isinstance(error, dict)), {})
    return str(body.get("message") or first_error.get("message") or "")


@cache
def _tls() -> ssl.SSLContext:
    """Loading the certificates takes longer than a whole request, so do it once."""
    return httpx.create_ssl_context()
