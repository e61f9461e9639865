"""Set-up, step 2: tests the model settings, and stores them if the model answers."""

from flask import Blueprint, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue
from pydantic import BaseModel, ValidationError

from agents.llm import ModelServer
from agents.llm.model import ModelError, Question, Tier
from agents.types.replace import replace
from agents.workflow.trace import Trace
from bot.service.live_settings import is_set, overlay
from bot.store.model_seen import forget_model, had_model, remember_model
from bot.web.auth import browser
from bot.web.setup.forms import MODEL_FIELDS, field_errors, model_values
from config.settings import Settings

routes = Blueprint("model", __name__)

TEST_TIMEOUT = 45
TEST_PATIENCE = 5
VISIBLE_FIELDS = tuple(name for name in MODEL_FIELDS if name != "openai_api_key")


class ModelTestResult(BaseModel):
    summary: str


@routes.get("/model")
def form() -> str:
    return _render_form(_visible_values(browser().settings), {})


@routes.post("/model")
def save() -> ResponseReturnValue:
    runtime, typed = browser().runtime, {name: request.form.get(name, "") for name in VISIBLE_FIELDS}
    environment, stored = runtime.live.environment, runtime.vault.read().get("model", {})
    try:
        values = model_values(request.form, stored)
    except ValidationError as error:
        return _render_form(typed, field_errors(error)), 422
    settings = overlay(environment, {"model": values})
    if not settings.has_model:
        return _render_form(typed, {"openai_api_key": "Give a key, or the address of a server that needs none."}), 422
    try:
        _test_models(settings)
    except ModelError as error:
        return _render_form(typed, {}, failure=str(error)), 422
    if not environment.has_model:
        remember_model(runtime.database)
        runtime.vault.write("model", values)
    return redirect(url_for("site.setup.install.progress", tested=1), 303)


@routes.post("/model/forget")
def forget() -> ResponseReturnValue:
    """Deletes the stored model settings, so that only the analyzers run."""
    runtime = browser().runtime
    runtime.vault.forget("model")
    if not runtime.live.environment.has_model:
        forget_model(runtime.database)
    return redirect(url_for(".form"), 303)


def _test_models(settings: Settings) -> None:
    """Asks each model for a structured answer. The fallback model is turned off, as it would hide a failure."""
    timeout = min(settings.model_timeout or TEST_TIMEOUT, TEST_TIMEOUT)
    settings = replace(settings, fallback_model=None, model_timeout=timeout)
    model = ModelServer(settings, patience=TEST_PATIENCE).session(trace=Trace())
    tiers: tuple[Tier, ...] = ("main", "fast") if settings.fast_model else ("main",)
    for tier in tiers:
        model.ask(
            Question(
                "setup", "Summarise the change in one sentence.", "-LIMIT = 1\n+LIMIT = 2", ModelTestResult, tier=tier
            )
        )


def _visible_values(settings: Settings) -> dict[str, str]:
    return {name: str(getattr(settings, name) or "") for name in VISIBLE_FIELDS}


def _render_form(typed: dict[str, str], errors: dict[str, str], failure: str | None = None) -> str:
    environment = browser().runtime.live.environment
    fixed = [name for name in MODEL_FIELDS if environment.has_model or is_set(environment, name)]
    typed |= {name: value for name, value in _visible_values(environment).items() if name in fixed}
    settings = browser().settings
    lost = not (settings.has_model or settings.allow_no_model) and had_model(browser().runtime.database)
    return render_template("setup/model.html", typed=typed, fixed=fixed, errors=errors, failure=failure, lost=lost)
