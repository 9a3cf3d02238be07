import base64
import stat
from pathlib import Path

import pytest

from service.errors import UsageError
from service.github import credentials
from service.github.budget import APP
from service.github.client import Api
from service.settings import load_settings

PASTINGS = {
    "as it is": lambda pem: pem,
    "windows line ends": lambda pem: pem.replace("\n", "\r\n"),
    "escaped newlines": lambda pem: pem.replace("\n", "\\n"),
    "quoted": lambda pem: '"' + pem.replace("\n", "\\n") + '"',
    "newlines turned to spaces": lambda pem: pem.replace("\n", " "),
    "base64": lambda pem: base64.b64encode(pem.encode()).decode(),
    "wrapped and quoted base64": lambda pem: f"'{base64.encodebytes(pem.encode()).decode()}'",
}


@pytest.mark.parametrize("pasted", PASTINGS)
def test_the_private_key_is_accepted_as_people_paste_it(github, gapless, pasted):
    gapless.configure(GITHUB_APP_PRIVATE_KEY=PASTINGS[pasted](github.private_key))

    with Api(gapless.context, APP) as api:
        assert api.get("app").body["id"] == github.app_id


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("PORT", "eighty"),
        ("PORT", "70000"),
        ("GAPLESS_SWEEP_SECONDS", "0"),
        ("GAPLESS_OVERLAP_SECONDS", "15m"),
        ("GAPLESS_OVERLAP_SECONDS", "nan"),
        ("GAPLESS_ACCOUNTS", "acme/widgets"),
        ("DATABASE_URL", "mysql://user:hunter2@host/db"),
        ("DATABASE_URL", "postgres://user:hunter2@host:port/db"),
        ("DATABASE_URL", "sqlite:////no/such/folder/gapless.db"),
        ("REDIS_URL", "localhost:6379"),
        ("GITHUB_API_URL", "api.github.com"),
        ("GITHUB_APP_ID", "my app"),
        ("GITHUB_APP_PRIVATE_KEY", "hunter2"),
        ("GITHUB_APP_PRIVATE_KEY", None),
        ("GITHUB_TOKEN", "two hunter2"),
    ],
)
def test_a_wrong_setting_gives_one_line_with_its_name_and_never_its_secret(gapless, name, value):
    gapless.environment[name] = value

    result = gapless.cli("migrate")

    [line] = result.stderr.splitlines()
    assert result.exit_code == 2
    assert name in line
    assert "hunter2" not in line


@pytest.mark.parametrize(
    "text",
    [
        "PORT=9000\nGAPLESS_ACCOUNTS=acme,globex\n",
        "\ufeffPORT=9000\r\nGAPLESS_ACCOUNTS=acme, globex,\r\n",
        "# Ours\nexport PORT = '9000'\n\nGAPLESS_ACCOUNTS=\"acme globex\"  # Both\nGITHUB_TOKEN=\nUNRELATED=1",
    ],
)
def test_dot_env_is_read_as_people_save_it(text):
    Path(".env").write_bytes(text.encode())

    settings = load_settings()

    assert (settings.port, settings.gapless_accounts, settings.github_token) == (9000, ["acme", "globex"], None)


def test_a_dot_env_that_cannot_be_read_is_refused_with_the_cause():
    Path(".env").write_text("PORT=9000\n", encoding="utf-16")
    with pytest.raises(UsageError, match="UTF-8"):
        load_settings()

    Path(".env").write_text("PORT=9000\nGITHUB_WEBHOOK_SECRET='never closed\n")
    with pytest.raises(UsageError, match="line 2"):
        load_settings()


def test_secrets_are_generated_once_and_kept_private_only_for_the_default_database():
    settings = load_settings()

    assert settings.secret_key() == load_settings().secret_key() != settings.admin_token()
    assert {stat.S_IMODE(path.stat().st_mode) for path in settings.gapless_home.iterdir()} == {0o600}
    with pytest.raises(UsageError, match="GAPLESS_SECRET_KEY is required"):
        load_settings(database_url="postgres://host/db").secret_key()


def test_the_environment_wins_over_stored_credentials(github, gapless):
    with gapless.context.db.write() as connection:
        credentials.store(gapless.context, connection, credentials.StoredApp("1", "stored key", "stored secret"))
    assert credentials.load(gapless.context).app_id == str(github.app_id)
    assert credentials.webhook_secrets(gapless.context) == (github.webhook_secret,)

    gapless.configure(GITHUB_APP_ID=None, GITHUB_APP_PRIVATE_KEY=None, GITHUB_WEBHOOK_SECRET=None)

    assert credentials.load(gapless.context).app_id == "1"
    assert credentials.webhook_secrets(gapless.context) == ("stored secret",)
    assert "stored" not in str(gapless.rows("select * from facts"))
