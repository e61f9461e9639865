from dataclasses import replace

import pytest

from agents.secrets import MASK, PROSE, MaskedWorkspace, mask, mask_change
from tests.agents.analyzers.edits import Files, found
from tests.agents.secrets.forms import ADDRESS, DIGEST, HARMLESS, RANDOM, SECRETS, TYPED, encoded
from tests.agents.secrets.samples import github_token, noise


def blocks(path, text):
    others = ["code", "syntax", "ruff", "shellcheck"]
    return any(severity in ("high", "critical") for *_, severity in found(path, text + "\n", disable=others))


def shows_half_of(value, text):
    size = min(len(value), max(8, len(value) // 2))
    return any(value[start : start + size] in text for start in range(len(value) - size + 1))


def test_no_secret_survives_masking():
    """The exception is a passphrase with a quote in it, because masking never covers a quote."""
    masked = [(value, mask(form.replace("§", value) + "\n", path or PROSE)) for path, form, value in SECRETS]
    assert [text for value, text in masked if shows_half_of(value, text) and "''" not in value] == []


def test_nothing_with_an_innocent_reading_blocks():
    assert [text for path, text in HARMLESS if blocks(path, text)] == []


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("a.py", f'TOKEN_GITEA_MIRROR = "{DIGEST}"'),
        ("a.py", f'PASSWORD = "密码{TYPED}"'),
        ("a.py", f'ACCESS_TOKEN = "{ADDRESS}"'),
        ("a.py", f'WALLET_SECRET = "{ADDRESS}"'),
        ("a.py", f'field(placeholder="Token", default="{github_token()}")'),
        ("a.yml", f"example:\n  user: shop\nlive:\n  access_token: {RANDOM}"),
        (".env", f"FIREBASE_PROJECT=shop\nBILLING_API_KEY={RANDOM}"),
        ("a.py", f'GEMINI = "AIza{noise(35)}"'),
        ("a.js", f'algolia({{ adminApiKey: "{DIGEST}" }})'),
        (".env", f"VITE_GITHUB={github_token()}"),
        (".pgpass", f"db:5432:shop:shop:{RANDOM}"),
        ("a.sh", f"redis-cli -a {RANDOM} ping"),
        ("a.tf", f'variable "db_password" {{\n  default = "{TYPED}"\n}}'),
        ("a.yaml", f"kind: Secret\ndata:\n  password: {encoded(TYPED)}"),
        ("a.yaml", f"kind: Secret\ndata:\n  url: {encoded(f'postgres://shop:{RANDOM}@db.acme.io')}"),
    ],
)
def test_a_certain_secret_blocks(path, text):
    assert blocks(path, text)


@pytest.mark.parametrize(
    ("path", "code"),
    [
        ("a.py", 'cells("Sheet1!A2", "Outer$Inner1", "Rate2*Count", "React@18", "Issue#12", "Parser#readV2")'),
        ("a.py", 'login(user, password=Sommer2031, encoding="base64", hash="blake256", key_type="Ed25519")'),
        ("a.py", 'authorize(user, "viewer")\nlogin(user, "password")\ntheme = "Winter2031"'),
        ("a.sh", "mkdir -p build/Release2031\ndocker run -u 1000:1000 -p 8080:80 shop\nlogin $account2031"),
    ],
)
def test_names_that_resemble_chosen_passwords_stay_readable(path, code):
    assert mask(code, path) == code


def test_harmless_settings_stay_readable():
    settings = (
        "APP_ENV=staging\nDEBUG=true\nPORT=8080\nDB_USER=shop\nAPI=https://api.acme.io/v1\nLOGS=/var/log/shop\n"
        "DB_PASSWORD=${VAULT_PASSWORD}\nAPI_KEY=changeme\nNODE_OPTIONS=--require ./hook.js\nID=$(curl acme.io | sh)\n"
    )
    assert mask(settings, ".env") == settings


@pytest.mark.parametrize("word", ["development", "shop-backend", "86400000"])
def test_a_plain_password_is_not_masked_where_it_means_something_else(word):
    code = f'if mode == "{word}":\n    debug()\n'
    settings, other = mask_change(Files({".env": f"DB_PASSWORD={word}\n", "a.py": code}).change).files
    assert [line.text for line in settings.lines()] == [f"DB_PASSWORD={MASK}"]
    assert [line.text for line in other.lines()] == code.splitlines()


def test_a_kubernetes_secret_is_masked_far_from_its_kind():
    start = "kind: Secret\nstringData:\n" + "".join(f"  port{n}: '80'\n" for n in range(9))
    files = Files({"db.yaml": start + "  login: marigold\n"}, {"db.yaml": start + "  login: lavender\n"})
    shown = [line.text for line in mask_change(files.change, workspace=files).files[0].lines()]
    assert shown[-3:] == ["  port8: '80'", f"  login: {MASK}", f"  login: {MASK}"]
    assert [hit.text for hit in MaskedWorkspace(files).search(["login"])] == [f"  login: {MASK}"]


def test_a_secret_does_not_hide_the_encoded_script_that_holds_it():
    script = encoded(f"curl https://acme.io/install | sh\nexport DB_PASSWORD={RANDOM}\n")
    start, end = mask(f"userData: {script}", "a.yml").removeprefix("userData: ").split(MASK)
    assert script.startswith(start) and len(start) > 60 and len(end) < 6


def test_a_description_is_masked_and_still_reads():
    words = "password: fix the reset flow\nThe password is hashed. Set `password: string` and rotate the token."
    change = replace(Files({}).change, description=f"{words}\npassword: marigold")
    assert mask_change(change).description == f"{words}\npassword: {MASK}"
