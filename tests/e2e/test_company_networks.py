"""Private certificate authorities and proxies, set as an operator would: in the environment."""

import ipaddress
import os
import select
import socket
import socketserver
import ssl
import struct
import threading
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from urllib.parse import urlsplit

import httpcore2
import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization

from bot.diffs.git.command import Git, GitError
from bot.github import App
from bot.types import Unavailable
from tests.fakes.branch import Branch
from tests.fakes.github.hub import key_pair, private_key
from tests.fakes.model import FakeModel


@pytest.fixture(autouse=True)
def plain_network(monkeypatch):
    monkeypatch.setattr(httpcore2, "default_ssl_context", httpcore2.default_ssl_context.__wrapped__)  # not cached
    for name in os.environ:
        if name.upper().endswith(("_PROXY", "_CA_BUNDLE")) or name.startswith(("SSL_CERT_", "GIT_SSL_")):
            monkeypatch.delenv(name)


@pytest.fixture
def relay():
    """Starts a server that passes each connection on to one fake, after `greet` has had its say."""
    servers = []

    def start(url, greet):
        class Handler(socketserver.BaseRequestHandler):
            def handle(self):
                fake = ("127.0.0.1", urlsplit(url).port)
                with suppress(OSError), socket.create_connection(fake) as far, greet(self.request) as near:
                    while data := (ready := select.select([near, far], [], [])[0][0]).recv(1 << 16):
                        (far if ready is near else near).sendall(data)

        servers.append(server := socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler))
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        return f"127.0.0.1:{server.server_address[1]}"

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()


@pytest.fixture
def authority(tmp_path):
    name, now = x509.Name.from_rfc4514_string("CN=Company"), datetime.now(UTC)
    certificate = (
        x509.CertificateBuilder(name, name, key_pair().public_key(), 1, now - timedelta(1), now + timedelta(1))
        .add_extension(x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))]), False)
        .sign(key_pair(), hashes.SHA256())
    )
    (tmp_path / "company.pem").write_bytes(certificate.public_bytes(serialization.Encoding.PEM))
    (tmp_path / "key.pem").write_text(private_key())
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tmp_path / "company.pem", tmp_path / "key.pem")
    return lambda connection: context.wrap_socket(connection, server_side=True)


def list_refs(people, origin, folder):
    url, token = f"{origin}/{people.repository.full_name}.git", people.github.grant(people.repository.installation)
    return Git.isolated(folder).for_remote(url, token).line("ls-remote", "--", url)


def verdict(model, **settings):
    review = Branch(model, settings=settings).review({"rates.py": "RATE = 1\n"})
    return review.verdict.outcome


def test_ssl_cert_file_alone_makes_everything_trust_an_authority(
    people, github, relay, authority, tmp_path, monkeypatch
):
    origin = f"https://{relay(github.origin, authority)}"
    settings = github.settings(github_api_url=f"{origin}/api/v3")
    with pytest.raises(Unavailable):
        App(settings).installations()
    with pytest.raises(GitError):
        list_refs(people, origin, tmp_path)

    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "company.pem"))
    assert App(settings).installations()
    assert "refs/heads/main" in list_refs(people, origin, tmp_path)
    with FakeModel() as model:
        address = relay(model.url, authority)
        assert verdict(model, openai_base_url=f"https://{address}/v1") == "approve"


def test_a_certificate_file_that_is_missing_is_named_and_crashes_nothing(github, relay, authority, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", "/no/such/file.pem")
    with pytest.raises(Unavailable, match="SSL_CERT_FILE"):
        App(github.settings(github_api_url=f"https://{relay(github.origin, authority)}/api/v3")).installations()
    with FakeModel() as model:
        address = relay(model.url, authority)
        assert verdict(model, openai_base_url=f"https://{address}/v1", model_timeout=0.3) == "hold"


def test_everything_goes_through_a_socks_proxy(people, github, relay, tmp_path, monkeypatch):
    ports = []

    def socks(connection):
        connection.recv(257)
        connection.sendall(b"\5\0")
        ports.extend(struct.unpack("!H", connection.recv(262)[-2:]))
        connection.sendall(b"\5\0\0\1" + bytes(6))
        return connection

    monkeypatch.setenv("ALL_PROXY", f"socks5://{relay(github.origin, socks)}")
    assert App(github.settings()).installations()
    assert len(ports) == 1
    assert "refs/heads/main" in list_refs(people, github.origin, tmp_path)
    assert len(ports) > 1
    with FakeModel() as model:
        monkeypatch.setenv("ALL_PROXY", f"socks5://{relay(model.url, socks)}")
        assert verdict(model) == "approve"
        assert urlsplit(model.url).port in ports


@pytest.mark.parametrize("exempt", ["127.0.0.1", "localhost, 127.0.0.1,::1,[::1],10.0.0.0/8,fc00::/7,*.example.test"])
def test_servers_that_are_exempt_from_the_proxy_are_reached_directly(github, relay, monkeypatch, exempt):
    monkeypatch.setenv("ALL_PROXY", f"socks5://{relay(github.origin, lambda _: socket.socket())}")
    monkeypatch.setenv("NO_PROXY", exempt)
    assert App(github.settings()).info.slug
    with FakeModel() as model:
        assert verdict(model) == "approve"


@pytest.mark.parametrize(
    "variables",
    [
        {"GIT_CONFIG_COUNT": "2", "GIT_CONFIG_KEY_0": "core.pager", "GIT_CONFIG_VALUE_0": "less"}
        | {"GIT_CONFIG_KEY_1": "Safe.Directory", "GIT_CONFIG_VALUE_1": "/my shop"},
        {"GIT_CONFIG_PARAMETERS": "'core.pager'='less' 'safe.directory'='/my shop'"},
    ],
)
def test_of_git_settings_in_the_environment_only_safe_directory_is_obeyed(variables, tmp_path, monkeypatch):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    settings = Git.isolated(tmp_path).line("config", "--list").split("\n")
    assert "safe.directory=/my shop" in settings
    assert "core.pager=less" not in settings
