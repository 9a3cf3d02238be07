"""The set-up page: create the App from its manifest, install it, and watch the backfill."""

import hmac
import json
import secrets
from urllib.parse import urlsplit

from flask import Blueprint, flash, g, redirect, render_template, request, session, url_for
from flask.typing import ResponseReturnValue
from werkzeug.exceptions import BadRequest

from service.errors import UsageError
from service.github import manifest
from service.github.wire import WEBHOOK_PATH
from service.ops import progress, setup
from service.web.auth import current_context
from service.web.routes.dashboard.sessions import access, require_admin

_LONGEST_NAME = 34  # GitHub's limit.


def add_routes(dashboard: Blueprint) -> None:
    dashboard.get("/setup")(setup_page)
    dashboard.post("/setup")(review_app)
    dashboard.get("/setup/created")(app_created)
    dashboard.get("/setup/installed")(app_installed)


def setup_page(problem: str | None = None) -> str:
    require_admin()
    context = current_context()
    with context.db.read() as connection:
        backfill = progress.summary(connection, access())
    return render_template(
        "setup.html",
        stage=setup.stage(context),
        backfill=backfill,
        webhook_url=_webhook_url(),
        events=manifest.load()["default_events"],
        problem=problem,
    )


def review_app() -> ResponseReturnValue:
    """Show what the App will ask for, in a form that the browser posts to GitHub."""
    context, replace = current_context(), "replace" in request.form
    setup.require_vacancy(context, replace=replace)
    organisation = request.form.get("organisation", "").strip().removeprefix(f"{context.settings.github_web_url}/")
    organisation = organisation.strip("@/")
    try:
        target = manifest.registration_url(context.settings, organisation)
    except UsageError as error:
        return setup_page(str(error)), 422
    # The browser must come back to where its cookie is, and only it knows that address behind a proxy.
    origin = request.origin if request.origin not in (None, "null") else request.host_url.rstrip("/")
    wanted = manifest.build(
        f"Gapless {organisation or secrets.token_hex(3)}"[:_LONGEST_NAME],  # Names are unique across GitHub.
        url=context.settings.gapless_public_url or str(origin),
        redirect_url=f"{origin}{url_for('.app_created')}",
        setup_url=f"{origin}{url_for('.app_installed')}",
        webhook_url=_webhook_url(),
    )
    session["setup"] = {"state": (state := secrets.token_urlsafe(24)), "replace": replace}
    g.form_targets = ["{0.scheme}://{0.netloc}".format(urlsplit(target))]
    return render_template(
        "setup_review.html",
        organisation=organisation,
        manifest=wanted,
        manifest_json=json.dumps(wanted),
        action=f"{target}?state={state}",
    )


def app_created() -> ResponseReturnValue:
    require_admin()
    begun = session.get("setup")
    if not begun or not hmac.compare_digest(begun["state"].encode(), request.args.get("state", "").encode()):
        raise BadRequest("This set-up was not begun in this browser, or is finished. Start from the set-up page.")
    app = setup.finish(current_context(), request.args.get("code", ""), replace=begun["replace"])
    del session["setup"]  # Only now, so that a reload can finish it if GitHub was briefly down.
    flash(f"{app.name} is created, and its credentials are stored encrypted.")
    return redirect(url_for(".setup_page"), 303)


def app_installed() -> ResponseReturnValue:
    """Anyone can type an installation id into this address, so GitHub is asked instead."""
    require_admin()
    setup.look_for_installations(current_context())
    return redirect(url_for(".setup_page", installed=1), 303)


def _webhook_url() -> str | None:
    """A dyno is reached only through Heroku's router, so there the page's own address is public."""
    settings = current_context().settings
    public_url = settings.gapless_public_url or (f"https://{request.host}" if settings.dyno else None)
    return public_url and public_url + WEBHOOK_PATH
