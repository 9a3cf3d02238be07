"""Who is signed in. The cookie names a token, which is looked up on every request, so revoking it signs out."""

import hmac
from datetime import timedelta

from flask import Blueprint, Flask, g, redirect, render_template, request, session, url_for
from flask.sessions import SecureCookieSessionInterface
from flask.typing import ResponseReturnValue
from flask_wtf.csrf import generate_csrf, validate_csrf
from werkzeug.exceptions import BadRequest, Forbidden
from wtforms import ValidationError  # type: ignore[import-untyped]

from service.db.vault import WrongSecretKey
from service.github import credentials
from service.mirror.access import Access, Scope
from service.ops import tokens
from service.web import signin
from service.web.auth import current_context
from service.web.routes.dashboard.frame import is_local, this_page
from service.web.routes.dashboard.viewer import Viewer

LIFETIME = timedelta(days=14)

_OPEN_TO_ALL = ("dashboard.sign_in_page", "dashboard.sign_in", "dashboard.sign_out")


class _Cookies(SecureCookieSessionInterface):
    def get_cookie_secure(self, app: Flask) -> bool:
        """One deployment can be reached both on loopback and through a proxy that ends TLS."""
        public_url = current_context().settings.gapless_public_url or ""
        return request.is_secure or f"{public_url}/".startswith(f"https://{request.host}/")


def configure(app: Flask) -> None:
    settings = app.extensions["gapless"].settings
    keys = filter(None, (settings.secret_key(), settings.gapless_secret_key_previous))
    current, *previous = (hmac.digest(key.encode(), b"dashboard sessions", "sha256") for key in keys)
    app.config.update(
        SECRET_KEY=current,
        SECRET_KEY_FALLBACKS=previous,
        SESSION_COOKIE_NAME="gapless_session",
        SESSION_COOKIE_SAMESITE="Lax",  # Not Strict: GitHub sends the browser back here during set-up.
        SESSION_REFRESH_EACH_REQUEST=False,
        PERMANENT_SESSION_LIFETIME=LIFETIME,
        WTF_CSRF_TIME_LIMIT=None,  # A form lasts as long as its session.
    )
    app.session_interface = _Cookies()
    app.jinja_env.globals.update(csrf_token=generate_csrf, is_admin=is_admin)


def add_routes(dashboard: Blueprint) -> None:
    dashboard.get(signin.PATH)(sign_in_page)
    dashboard.post(signin.PATH)(sign_in)
    dashboard.post("/sign-out")(sign_out)


def admit() -> ResponseReturnValue | None:
    """Runs before every page. Whatever is posted changes something, so it takes an admin and a CSRF token."""
    found = _signed_in()
    g.access = found and Viewer.of(found)
    guarded = request.endpoint not in _OPEN_TO_ALL
    if guarded and g.access is None:
        wanted = this_page() if request.method == "GET" else "/"
        return redirect(url_for(".sign_in_page", next=None if wanted == "/" else wanted), 303)
    if request.method == "POST":
        try:
            validate_csrf(request.form.get("csrf_token"))
        except ValidationError:
            raise BadRequest("This form has expired, or came from another site. Reload its page and retry.") from None
        if guarded:
            require_admin()
    return None


def access() -> Access:
    found: Access = g.access
    return found


def is_admin() -> bool:
    return g.get("access") is not None and access().has(Scope.ADMIN)


def require_admin() -> None:
    if not is_admin():
        raise Forbidden("This takes an admin. Sign out, then sign in with the admin token.")


def sign_in_page() -> ResponseReturnValue:
    context, link = current_context(), request.args.get("link")
    if link and signin.is_valid(context, link):
        return _start(context.settings.admin_token())
    if g.access:
        return _onward()
    if link:
        return _refuse("This link has expired. Use a token, or start `gapless up` or `gapless demo` again for another.")
    return render_template("sign_in.html", problem=None)


def sign_in() -> ResponseReturnValue:
    return _start(request.form.get("token", "").strip())


def sign_out() -> ResponseReturnValue:
    session.clear()
    return redirect(url_for(".sign_in_page"), 303)


def _start(token: str) -> ResponseReturnValue:
    context, digest = current_context(), tokens.digest(token)
    if (found := tokens.access_by_digest(context, digest)) is None:
        return _refuse("This token is unknown, revoked or expired.")
    session.clear()
    session.permanent = True
    # A cookie can be read, and a person may have chosen an admin token that its plain hash would give away.
    session["token"] = context.vault.seal(digest)
    g.access = found
    return _onward()


def _refuse(problem: str) -> ResponseReturnValue:
    return render_template("sign_in.html", problem=problem), 403


def _onward() -> ResponseReturnValue:
    if is_local(wanted := request.args.get("next", "")):
        return redirect(wanted, 303)
    return redirect("/setup" if is_admin() and not credentials.load(current_context()).usable else "/", 303)


def _signed_in() -> Access | None:
    context = current_context()
    try:
        return tokens.access_by_digest(context, context.vault.open(session["token"])) if "token" in session else None
    except WrongSecretKey:
        return None
