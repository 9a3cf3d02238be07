import shutil

import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.dashboard.conftest import Visitor


def test_without_redis_health_judges_by_sql(gapless, widgets):
    fresh = gapless.cli("health")
    assert fresh.exit_code == 0
    assert "number unknown" in fresh.stdout

    gapless.clock.shift(5 * 86400)
    assert gapless.cli("health").exit_code == 1

    gapless.schedule("heartbeat")
    gapless.sweep()
    assert gapless.cli_json("health")["findings"] == []


def test_a_redis_with_no_workers_needs_a_person(gapless, redis_server):
    gapless.configure(REDIS_URL=redis_server.url)

    report = gapless.cli_json("health")

    assert (report["status"], {queue["workers"] for queue in report["queues"]}) == ("fail", {0})


def test_health_and_metrics_show_only_the_tokens_repositories(gapless, widgets, add_letter):
    add_letter("sync", widgets, "acme/widgets broke", repository_id=widgets)
    limited = gapless.token("other/*")

    for path in ("/api/health", "/metrics"):
        assert "acme/widgets" in gapless.get(path).text
        assert "acme" not in gapless.get(path, token=limited).text
        assert gapless.get(path, token=None).status_code == 401
    metrics = {each.name: each.samples for each in text_string_to_metric_families(gapless.get("/metrics").text)}
    assert metrics["gapless_healthy"][0].value == 0
    assert {s.labels["kind"]: s.value for s in metrics["gapless_dead_letters"]} == {"delivery": 0, "sync": 1}


def test_health_names_the_subscription_that_lags(github, gapless, widgets):
    gapless.configure(GAPLESS_ALLOW_PRIVATE_URLS="true")
    gapless.cli("subscription", "add", "triage", "http://127.0.0.1:9/", "--after", 0)
    gapless.clock.shift(301)

    assert "WARN  subscription triage: " in gapless.cli("health").stdout


def verdict(gapless):
    """The status, once the overview, the command, the API and the metrics are seen to agree on it."""
    report, command = gapless.get("/api/health").json, gapless.cli("health")
    overview = Visitor(gapless).sign_in().open("/")
    assert report["verdict"] in overview.text
    assert report["verdict"] in command.stdout
    assert (("h1", {"class": "verdict ok"}) in overview.tags) == (report["status"] == "ok")
    assert command.exit_code == (report["status"] == "fail")
    metrics = gapless.get("/metrics").text
    assert f'gapless_status{{status="{report["status"]}"}} 1.0' in metrics
    assert ("\ngapless_healthy 1.0" in metrics) == (report["status"] == "ok")
    return report["status"]


@pytest.fixture
def issue(github, gapless):
    """An issue in a mirror that is green."""
    issue = github.open_issue(github.create_repository("acme/widgets"), "Crash")
    github.webhooks.take()
    gapless.sweep()
    gapless.pass_overlap()
    gapless.schedule("heartbeat")
    gapless.sweep()
    return issue


@pytest.mark.both_databases
def test_differences_that_a_verify_found_stand_until_they_are_repaired(gapless, issue):
    gapless.execute("update issues set title = 'Wrong'")
    gapless.cli("verify")
    gapless.sweep()

    assert verdict(gapless) == "fail"
    assert gapless.cli_json("health")["catch_up"]["current"] == 0
    assert "`gapless verify acme/widgets --repair`" in gapless.cli("health").stdout
    assert "widgets" not in gapless.get("/api/health", token=gapless.token("other/*")).text

    gapless.cli("verify", "--repair")
    assert verdict(gapless) == "ok"


def test_a_repository_is_not_green_while_disabled_or_until_it_has_caught_up(gapless, issue):
    gapless.cli("repos", "disable", "acme/widgets")
    assert verdict(gapless) == "warn"

    gapless.cli("repos", "enable", "acme/widgets")
    gapless.sweep("discover", "sweep", "sync")
    assert gapless.value("select mirror_state from repositories") == "live"
    assert verdict(gapless) == "warn"
    assert gapless.cli_json("health")["catch_up"]["current"] == 0

    gapless.sweep()
    assert verdict(gapless) == "ok"


def test_failing_sweeps_warn_at_once_and_then_need_a_person(gapless, issue, monkeypatch):
    def break_down(*_):
        raise RuntimeError("acme/secret broke")

    with monkeypatch.context() as patch:
        patch.setattr("service.sync.fetch.pulse.take", break_down)
        gapless.sweep()
        assert verdict(gapless) == "warn"
        limited = gapless.get("/api/health", token=gapless.token("acme/widgets"))
        assert (limited.json["status"], "acme/secret" in limited.text) == ("warn", False)
        for _ in range(8):
            gapless.clock.shift(600)
            gapless.schedule("heartbeat")
            gapless.work()
        assert verdict(gapless) == "fail"

    gapless.clock.shift(600)
    gapless.schedule("heartbeat")
    gapless.sweep()
    assert verdict(gapless) == "ok"


def test_a_shell_without_the_workers_settings_gives_their_verdict(gapless, issue):
    gapless.configure(GAPLESS_SWEEP_SECONDS=3600)
    gapless.clock.shift(3000)
    gapless.schedule("heartbeat")
    gapless.work("heartbeat")

    gapless.configure(GAPLESS_SWEEP_SECONDS=None, GITHUB_APP_ID=None, GITHUB_APP_PRIVATE_KEY=None)

    assert gapless.cli_json("health")["findings"] == []


def test_a_full_disk_needs_a_person(gapless, issue, monkeypatch):
    usage = shutil.disk_usage(".")
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage._replace(free=4096))

    assert verdict(gapless) == "fail"
    assert "disk is full" in gapless.cli("health").stdout


def test_an_empty_mirror_is_not_told_to_enable_a_repository(github, gapless):
    def said():
        return [
            each["message"] for each in gapless.get("/api/health").json["findings"] if each["topic"] == "repositories"
        ]

    assert said() == ["No repository is mirrored yet."]

    github.create_repository("acme/widgets")
    gapless.sweep()
    gapless.cli("repos", "disable", "acme/widgets")
    assert said() == ["No repository is being kept current."]
