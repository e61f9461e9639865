import pytest
from jinja2 import FileSystemBytecodeCache
from pydantic import SecretStr

from bot import web
from bot.service.runtime import WEB_CONNECT_TIMEOUT, Runtime
from tests.databases import prepare_quickly, stored_settings  # noqa: F401
from tests.fakes.github import SECRET


@pytest.fixture(scope="session")
def compiled_templates(tmp_path_factory):
    return FileSystemBytecodeCache(tmp_path_factory.mktemp("templates"))


@pytest.fixture
def serve(stored_settings, compiled_templates):  # noqa: F811
    """Returns a function that builds a test client with changed settings. No worker runs, so jobs stay queued."""
    prepare_quickly(stored_settings)
    runtimes = []

    def serve(**changes):
        settings = stored_settings.model_copy(update={"github_webhook_secret": SecretStr(SECRET)} | changes)
        runtimes.append(Runtime(settings, WEB_CONNECT_TIMEOUT))
        client = web.build(runtimes[-1]).test_client()
        client.application.jinja_env.bytecode_cache = compiled_templates
        client.runtime = runtimes[-1]
        return client

    yield serve
    for runtime in runtimes:
        runtime.close()
