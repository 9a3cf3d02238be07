import html
import json
import re

import httpx
import pytest

from service.github import credentials, manifest
from service.github.events import USED_EVENTS
from service.simulator import Simulator


@pytest.fixture
def github():
    with Simulator(installed=False) as simulator:
        yield simulator


@pytest.fixture
def gapless(gapless):
    gapless.configure(GITHUB_APP_ID=None, GITHUB_APP_PRIVATE_KEY=None, GITHUB_WEBHOOK_SECRET=None)
    return gapless


def register(browser, organisation="acme"):
    """Go through GitHub's pages. Returns the address that GitHub sends the browser back to."""
    browser.open("/setup")
    form = browser.press("Review the App", organisation=organisation).form("Continue to GitHub")
    with httpx.Client(verify=False) as client:  # Plain HTTP on loopback; loading certificates is slow.
        offer = client.post(form["action"], data=form["fields"]).raise_for_status()
        fields = {name: html.unescape(value) for name, value in re.findall(r'name="(\w+)" value="(.*?)"', offer.text)}
        return str(client.post(offer.url.join("/settings/apps"), data=fields).next_request.url.raw_path, "ascii")


def reviewed_manifest(browser):
    browser.open("/setup")
    return json.loads(browser.press("Review the App").form("Continue to GitHub")["fields"]["manifest"])


def test_the_manifest_asks_to_read_only_and_for_exactly_the_events_that_we_handle():
    wanted = manifest.load()
    assert {*wanted["default_events"], "installation", "installation_repositories"} == set(USED_EVENTS)
    assert set(wanted["default_permissions"].values()) == {"read"}


@pytest.mark.both_databases
def test_set_up_leads_to_a_full_mirror_with_webhooks_and_no_restart(gapless, github, visitor):
    gapless.configure(GAPLESS_PUBLIC_URL="https://gapless.test")
    admin = visitor().sign_in()
    assert admin.page.path == "/setup"
    issue = github.open_issue(github.create_repository("acme/widgets"), "Crash on start")

    page = admin.open(register(admin))
    assert page.links["Install on GitHub"] == f"{github.url}/apps/gapless-acme/installations/new"
    assert github.webhooks.url == "https://gapless.test/webhooks/github"
    stored = str(gapless.rows("select * from facts"))
    assert "PRIVATE KEY" not in stored and github.webhooks.secret not in stored
    assert gapless.column("select kind from tasks") == ["discover"]
    gapless.work()

    github.install("acme")
    assert "Asking GitHub" in admin.open("/setup/installed?installation_id=1").text
    gapless.work("discover", "sweep")
    assert "0 of 1 repository complete" in admin.open("/setup").text
    gapless.work()
    page = admin.open("/setup")
    assert "1 of 1 repository complete: 1 issue" in page.text and "refresh" not in page.html

    github.close_issue(issue)
    gapless.deliver()
    assert gapless.differences() == []


def test_with_no_public_url_the_app_polls_and_the_page_says_how_to_add_webhooks(gapless, github, admin):
    assert "will poll" in admin.page.text
    page = admin.open(register(admin, organisation=""))
    assert (github.webhooks.url, github.app.events) == (None, [])
    assert "Add webhooks later" in page.text and "pull request review comment" in page.text
    assert credentials.load(gapless.context).is_app


@pytest.mark.parametrize("database", ["postgresql"], indirect=True)
def test_on_heroku_the_pages_own_address_takes_the_webhooks(gapless, visitor):
    gapless.configure(DYNO="web.1")
    wanted = reviewed_manifest(visitor(base_url="https://mirror.test").sign_in())
    assert wanted["hook_attributes"]["url"] == "https://mirror.test/webhooks/github"
    assert wanted["redirect_url"] == "https://mirror.test/setup/created"


def test_a_callback_is_honoured_once_and_only_in_the_browser_that_began_it(gapless, admin, visitor):
    callback = register(admin)
    assert visitor().sign_in().open(callback).status == 400
    assert admin.open(re.sub(r"state=[^&]+", "state=é", callback)).status == 400
    assert not credentials.load(gapless.context).usable
    assert admin.open(callback).status == 200
    assert admin.open(callback).status == 400


def test_a_reload_finishes_set_up_after_an_outage(gapless, github, admin):
    callback = register(admin)
    github.faults.fail(1, 503, match="conversions")
    assert "Reload this page" in admin.open(callback).text
    assert "Install on GitHub" in admin.open(callback).links


def test_a_stale_code_says_what_to_do(gapless, admin):
    callback = register(admin)
    gapless.clock.shift(3700)
    assert "start again" in admin.open(callback).text


def test_an_app_is_replaced_only_when_asked(gapless, admin):
    admin.open(register(admin))
    first = credentials.load(gapless.context)
    fields = admin.page.form("Review the App")["fields"]
    assert admin.open("/setup", "POST", data={"csrf_token": fields["csrf_token"]}).status == 422
    admin.open(register(admin))
    assert credentials.load(gapless.context).private_key != first.private_key


def test_an_organisation_may_be_pasted_as_its_address_but_not_as_nonsense(github, admin):
    page = admin.press("Review the App", organisation="acme/../x")
    assert (page.status, "is not an organisation's name" in page.text) == (422, True)
    page = admin.press("Review the App", organisation=f" {github.url}/acme/ ")
    assert page.form("Continue to GitHub")["action"].startswith(f"{github.url}/organizations/acme/settings/apps/new?")


def test_only_an_admin_reaches_set_up(gapless, visitor):
    reader = visitor().sign_in(gapless.token())
    fields = reader.page.form("Sign out")["fields"]
    assert [reader.open(path).status for path in ("/setup", "/setup/created", "/setup/installed")] == [403] * 3
    assert reader.open("/setup", "POST", data=fields).status == 403
