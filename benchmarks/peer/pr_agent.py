"""PR-Agent's GitHub App, under gunicorn with its own settings for that, and kept off the network."""

import json
import os
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from benchmarks.common.changes import FLAW
from benchmarks.peer import answers
from benchmarks.peer.routes import routes
from tests.fakes.github import APP_ID, FakeGitHub, Pull, private_key
from tests.fakes.model import Call, FakeModel

READ_ALL = {"CONFIG__MAX_MODEL_TOKENS": "200000"}
REVIEW_ONLY = {"GITHUB_APP__PR_COMMANDS": '["/review"]'}

_COUNT_TOKENS = """
import json, sys, tiktoken
print(sum(len(tiktoken.get_encoding("o200k_base").encode_ordinary(text)) for text in json.load(sys.stdin)))
"""


@dataclass(frozen=True)
class PrAgent:
    programs: Path
    settings: dict[str, str] = field(default_factory=dict)
    health = "/"
    webhook = "/api/v1/github_webhooks"

    @property
    def program(self) -> Path:
        return self.programs / "pr-agent"

    def command(self, port: int) -> list[str | Path]:
        worker = ["-k", "uvicorn.workers.UvicornWorker", "-c", "python:pr_agent.servers.gunicorn_config"]
        return [self.programs / "gunicorn", *worker, "--bind", f"127.0.0.1:{port}", "pr_agent.servers.github_app:app"]

    def connect(self, github: FakeGitHub, model: FakeModel) -> dict[str, str]:
        github.app.register_blueprint(routes)
        model.intercept = lambda call: answers.answer
        fakes = {
            "GITHUB__BASE_URL": github.api_url,
            "GITHUB__APP_ID": str(APP_ID),
            "GITHUB__PRIVATE_KEY": private_key(),
            "GITHUB__WEBHOOK_SECRET": github.secret,
            "OPENAI__API_BASE": model.url,
            "OPENAI__KEY": model.env["OPENAI_API_KEY"],
        }
        return fakes | self._offline | self.settings

    def has_finished(self, pull: Pull) -> bool:
        """The suggestions need not have the flaw: it drops them when its prompt for checking them is too long."""
        comments = [comment.body for comment in pull.comments]
        reviewed = any("PR Reviewer Guide" in body and FLAW.title in body for body in comments)
        if REVIEW_ONLY.items() <= self.settings.items():
            return reviewed
        suggested = any("PR Code Suggestions" in body for body in comments)
        return reviewed and suggested and answers.DESCRIPTION in (pull.body or "")

    def readings(self, calls: Sequence[Call]) -> list[list[Call]]:
        return [[call for call in calls if answers.tool(call) == "review"]]

    def tokens(self, calls: Sequence[Call]) -> int:
        """For either side, by the tokenizer that comes with this one. Tools and schemas are paid for, so they count."""
        extras = (call.body.get(key) for call in calls for key in ("tools", "response_format"))
        texts = [call.prompt for call in calls] + [json.dumps(each, separators=(",", ":")) for each in extras if each]
        command, env = [self.programs / "python", "-c", _COUNT_TOKENS], {"PATH": os.environ["PATH"]} | self._offline
        return int(subprocess.check_output(command, input=json.dumps(texts), env=env, text=True))

    @property
    def _offline(self) -> dict[str, str]:
        [tokenizers] = self.programs.parent.glob("lib/*/site-packages/litellm/litellm_core_utils/tokenizers")
        return {
            "LITELLM_LOCAL_MODEL_COST_MAP": "True",
            "HF_HUB_OFFLINE": "1",
            "AWS_EC2_METADATA_DISABLED": "true",
            "OTEL__IS_ENABLED": "false",
            "TIKTOKEN_CACHE_DIR": str(tokenizers),
        }
