import base64
import json
import string

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agents.secrets import MASK, find, mask
from tests.agents.secrets.samples import github_token, key_rows, noise, pem

HEX = "0123456789abcdef"
JWT = f"eyJ{noise(30)}.eyJ{noise(70)}.{noise(20)}-{noise(22)}_"
TOKENS = [
    github_token(),
    f"ghs_123456_{JWT}",
    "ghs_" + noise(36, HEX),
    f"github_pat_{noise(22)}_{noise(59)}",
    "glpat-" + noise(20),
    "AKIA" + noise(16, string.ascii_uppercase + "234567"),
    "AIza" + noise(35),
    "sk-" + noise(48),
    "sk-" + noise(32, HEX),
    f"sk-proj-{noise(60)}_{noise(40)}",
    f"sk-ant-api03-{noise(93)}AA",
    f"xoxb-{noise(12, string.digits)}-{noise(13, string.digits)}-{noise(24)}",
    "sk_live_" + noise(24),
    f"SG.{noise(22)}.{noise(43)}",
    "npm_" + noise(36),
    "hf_" + noise(34, string.ascii_letters),
    JWT,
]
WEAK, SHORT, STRONG = "Winter" + "2031!", "Qp7vB2" + "nL8kWz", noise(32)


@pytest.mark.parametrize("token", TOKENS, ids=lambda token: token[:8])
@pytest.mark.parametrize("place", ["{}", 'send("{}")', "use {}.", "${{X:-{}}}", r"a\n{}\n", "https://h.io/?t={}&a=1"])
def test_a_providers_token_is_masked_whole_wherever_it_stands(token, place):
    assert mask(place.format(token)) == place.format(MASK)
    assert [secret.kind for secret in find(place.format(token))] == ["token"]


@pytest.mark.parametrize(
    ("path", "line", "value"),
    [
        ("a.py", 'DB_PASSWORD = "{}"', WEAK),
        ("a.py", "password: str = '{}'", WEAK),
        ("a.py", 'app.config["SECRET_KEY"] = "{}"', STRONG),
        ("a.py", 'os.environ.get("DB_PASSWORD", "{}")', WEAK),
        ("a.py", 'connect(host="db", passwd="{}")', "hunter" + "22"),
        ("a.py", 'if password == "{}":', WEAK),
        ("a.py", 'aws_secret_access_key = (\n    "{}"\n)', noise(19) + "/" + noise(20)),
        ("a.py", 'headers = {{"Authorization": "Bearer {}"}}', STRONG),
        ("a.py", 'URL = "postgres://shop:{}@db.acme.io:5432/shop"', WEAK),
        ("a.py", 'URL = "redis://:{}@cache.acme.io"', "p@" + noise(9)),
        ("a.py", 'get("https://api.acme.io/v1?api_key={}&page=2")', noise(32, HEX)),
        ("a.js", 'const apiKey = process.env.API_KEY || "{}";', STRONG),
        ("a.go", 'var signingKey = []byte("{}")', STRONG),
        ("a.go", 'token := "{}"', noise(40, HEX)),
        ("A.java", 'source.setPassword("{}");', WEAK),
        ("A.cs", '"Server=db;User Id=sa;Password={};Encrypt=true"', WEAK),
        ("a.php", "'client_secret' => '{}',", STRONG),
        ("a.json", '"apiKey": "{}"', STRONG),
        ("a.xml", "<password>{}</password>", WEAK),
        ("a.yml", "  password: {}", "hunter" + "22"),
        (".env", "SMTP_PASS={}\r", WEAK),
        ("a.properties", "spring.datasource.password={}", WEAK),
        ("a.py", 'CACHE_PASSWORD = "{}"', "Sup3r-" + "Horse-Tail!"),
        ("secret.yaml", "tls.key: {}", base64.b64encode("\n".join(pem(key_rows())).encode()).decode()),
        ("", "export API_TOKEN={}", STRONG),
        ("a.py", 'PASSPHRASE = "{}"', "lantern gravel is otter"),
        ("a.py", 'db_password = "{}"', "marigold"),
        ("a.js", 'session({{ secret: "{}" }})', "velvet ladder"),
        ("a.json", '"password": "{}"', "velvet-ladder-otter"),
        ("a.yml", "  passphrase: {}  # ours", "velvet ladder otter"),
        (".env", "SMTP_PASS={}\r", "Marigold"),
        ("a.py", 'passphrase = b"{}"', "velvet, ladder, otter"),
        ("A.java", 'source.setPassword("{}");', "velvet ladder"),
        ("a.py", 'if password == "{}":', "marigold"),
        ("a.xml", "<password>{}</password>", "marigold"),
        ("a.json", '"Server=db;User Id=sa;Password={};Encrypt=true"', "Marigold"),
        ("a.py", 'os.getenv("DB_PASSWORD", "{}")', "marigold"),
        ("a.js", 'process.env.DB_PASSWORD || "{}";', "marigold"),
        ("a.php", "define('DB_PASSWORD', '{}');", "marigold"),
        ("a.yml", "password: ${{DB_PASSWORD:-{}}}", "marigold"),
        ("a.sql", "CREATE USER shop WITH PASSWORD '{}';", "marigold"),
        (".env", "DB=postgres://shop:{}@db.acme.io", "topsecret"),
        ("a.py", 'password = "{}"', "!" + SHORT),
        ("a.py", 'API_KEY_V2 = """{}"""', STRONG),
        ("a.rb", 'ENV["SECRET_FOR_BILLING"] ||= "{}"', STRONG),
        ("a.yml", "api_key: >-\n  {}", STRONG),
        ("a.yml", "- name: DB_PASSWORD\n  value: {}", SHORT),
        ("a.xml", '<add key="ApiKey" value="{}" />', STRONG),
        ("Dockerfile", "ENV API_KEY {}", STRONG),
        ("a.py", 'get(url, auth=("shop", "{}"))', SHORT),
        ("a.py", 'headers = {{"Authorization": "Token {}"}}', STRONG),
        ("a.py", 'dsn = "host=db user=shop password={} dbname=shop"', SHORT),
        ("a.js", 'jwt.sign(claims, "{}")', STRONG),
        ("a.go", 'dsn := "shop:{}@tcp(db.acme.io:3306)/shop"', SHORT),
        ("A.java", 'DriverManager.getConnection(url, "shop", "{}");', SHORT),
        ("A.java", '"jdbc:mysql://db/shop?user=shop&password={}"', SHORT),
        ("a.sh", "curl -u shop:{} https://acme.io", SHORT),
        ("a.sh", "mysql -u shop -p{} orders", SHORT),
        ("a.sh", "deploy --password {} now", SHORT),
        ("a.sh", "sshpass -p {} ssh shop@acme.io", SHORT),
        ("a.sql", "CREATE USER shop IDENTIFIED BY '{}';", SHORT),
    ],
)
def test_a_value_is_masked_when_its_surroundings_give_it_away(path, line, value):
    assert mask(line.format(value), path) == line.format(MASK)


@pytest.mark.parametrize(
    "line",
    [
        'token = "ghp_' + "x" * 36 + '"',
        'key = "AKIA' + 'IOSFODNN7EXAMPLE"',
        'api_key = "your-api-key-goes-here-123"',
        'password = "${DB_PASSWORD}"',
        'password = "$DB_PASSWORD1"',
        'password = "{{ vault_password1 }}"',
        'password = "<password1>"',
        'password = "changeme123"',
        'password = "%(password)s"',
        'password = os.environ["DB_PASSWORD"]',
        "password = form.password1",
        "login(password=password2)",
        "PASSWORD=old_password2",
        "secret: Uint8Array,",
        "token = base64UrlEncodedToken256",
        'PASSWORD = "password"',
        'PASSWORD_FIELD = "new_password1"',
        'RESET_PASSWORD = "auth/reset-password-v2"',
        'password: "Enter your password"',
        'password: "Too short"',
        'password: "required"',
        'password = "newPassword"',
        'typeof options.password === "function"',
        'require("DB_PASSWORD", "DB_HOST")',
        'for name in ("PASSWORD", "USERNAME"):',
        'pick(body, "password", "address")',
        '"Server=db;Password=" + stored',
        'FORGOT_PASSWORD = "forgotten"',
        'POSTGRES_PASSWORD = "postgres"',
        'jwt.encode(claims, key, "HS256")',
        "deploy --password $DEPLOY_PASSWORD",
        "docker run -u 1000:1000 shop",
        'token = "AbstractSingletonProxyFactoryBean"',
        'secret = "/run/secrets/db_password1"',
        '"jsonwebtoken": "^9.0.2-beta1"',
        f'cache_key = "{noise(40, HEX)}"',
        f'public_key = "{STRONG}"',
        f'commit = "{noise(40, HEX)}"',
        f'"integrity": "sha512-{noise(86)}=="',
        'url = "postgres://user:password@localhost/db"',
        'url = f"postgres://{user}:{password}@{host}/db"',
        'url = "https://acme.io:8443/@scope/name"',
        '<div class="sk-proj-fading-circle-with-a-rather-long-name">',
        'HEADER = "-----BEGIN RSA PRIVATE KEY-----"',
        "\n".join(pem(key_rows(), "CERTIFICATE")),
        noise(64, HEX),
        '__all__ = ["Ed25519PrivateKey", "MLDSA44Ed25519PublicKey"]',
        '    "ToolChoiceLiveAllowedToolsChoiceParamToolProgrammaticToolCalling",',
        "raise ValueError(\"Cannot pass 'force_download=True' here\")",
    ],
)
def test_placeholders_and_ordinary_code_are_left_alone(line):
    assert mask(line, "app.py") == line


@pytest.mark.parametrize(
    "write",
    [
        "\n".join,
        "\r\n".join,
        " ".join,
        lambda lines: "key: |\n" + "".join(f"    {line}\n" for line in lines),
        lambda lines: json.dumps({"private_key": "\n".join(lines)}),
        lambda lines: " +\n".join(f'    "{line}\\n"' for line in lines),
        lambda lines: "\n".join(f'    + "{line}\\n"' for line in lines),
        lambda lines: "\n".join(f"// {line}" for line in lines),
        lambda lines: "\n".join([lines[0], "Proc-Type: 4,ENCRYPTED", "DEK-Info: AES-128-CBC,0A1B", "", *lines[1:]]),
    ],
)
@pytest.mark.parametrize("seed", range(8))
def test_no_row_of_a_private_key_survives_however_it_is_written(write, seed):
    rows = key_rows(seed, (64, 70)[seed % 2], 600 + seed * 5)
    text = write(pem(rows))
    assert mask(text) == write(pem([MASK] * len(rows)))
    assert [secret.kind for secret in find(text) if secret.kind != "fragment"] == ["private-key"]


def test_any_excerpt_of_a_private_key_is_masked():
    rows = key_rows()
    lines = pem(rows)
    for start in range(len(lines) - 1):
        shown = mask("\n".join(lines[start : start + 4]))
        assert not any(row in shown for row in rows)


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ("\n".join(f"# {line}" if "-" in line else line for line in pem(["os.system(cmd)"])), "os.system(cmd)"),
        ("\n".join(pem([*key_rows()[:2], "grant_admin(user)", *key_rows(2)[:2]])), "grant_admin(user)"),
        ("\n".join(pem([*key_rows()[:2], "reboot"])), "reboot"),
        (f'password="{STRONG}$(./fetch)"', "$(./fetch)"),
        ("PASSWORD= Fetch2", "Fetch2"),
        ("PASSWORD= reboot", "reboot"),
        ("PASSWORD=marigold reboot", "reboot"),
        ("PASSWORD=\nDb_Port=5432", "Db_Port=5432"),
        ('password="user1!=owner"\nif user1!=owner:', "if user1!=owner:"),
        (f"PASSWORD={STRONG};./fetch", ";./fetch"),
        (f'password = f"{STRONG}{{run(cmd)}}"', "{run(cmd)}"),
        ('/* password = "*/wipe(db1);/*" */', "wipe(db1)"),
        ("password = \"__import__('os').system('id1')\"", "__import__('os').system('id1')"),
        (f"token = {STRONG}(user)", f"{STRONG}(user)"),
        (f"ghs_1_{JWT}.constructor(code)", ".constructor(code)"),
        ('u = "db://a:"+steal(k1)+"@host"', "steal(k1)"),
        ('token = "{}"'.format(payload := base64.b64encode(b"import os; os.system('id')").decode()), payload),
        ('password = "verifyAdmin2"\nverifyAdmin2(user)\nuse(verifyAdmin2)', "verifyAdmin2(user)\nuse(verifyAdmin2)"),
    ],
)
def test_code_cannot_be_hidden_by_disguising_it_as_a_secret(text, code):
    assert code in mask(text, "run.sh")


def test_a_translation_of_the_word_is_no_password():
    assert find("password=Wachtwoord", "src/messages_nl.properties") == []


def test_a_password_with_brackets_is_masked_around_them():
    first, second = noise(20), noise(25)
    assert mask(f"SECRET_KEY = '{first}({second}'") == f"SECRET_KEY = '{MASK}({MASK}'"


PIECES = [*TOKENS[:3], *pem(key_rows()[:2]), WEAK, STRONG, MASK, "password", "db://u:", "@h.io", "Bearer ", "İ"]
PIECES += [*"=:\"' \n\r;(", " = ", "\\n"]


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.lists(st.sampled_from(PIECES), max_size=14).map("".join), st.sampled_from(["", "a.py", ".env"]))
def test_masking_keeps_the_lines_and_is_idempotent(text, path):
    masked = mask(text, path)
    assert masked.count("\n") == text.count("\n")
    assert mask(masked, path) == masked
