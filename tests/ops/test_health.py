from prometheus_client.parser import text_string_to_metric_families


def test_without_redis_health_judges_by_sql(gapless, widgets):
    fresh = gapless.cli("health")
    assert fresh.exit_code == 0
    assert "number unknown" in fresh.stdout

    gapless.clock.shift(5 * 86400)
    assert gapless.cli("health").exit_code == 1

    gapless.ask("heartbeat")
    gapless.sweep()
    assert gapless.cli_json("health")["findings"] == []


def test_a_redis_with_no_workers_needs_a_person(gapless, redis_server):
    gapless.configure(REDIS_URL=redis_server.url)

    report = gapless.cli_json("health")

    assert (report["status"], {queue["workers"] for queue in report["queues"]}) == ("fail", {0})


def test_health_and_metrics_show_only_the_tokens_repositories(gapless, widgets, bury):
    bury("sync", widgets, "acme/widgets broke", repository_id=widgets)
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
