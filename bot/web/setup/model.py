"""The second step: model settings, which are stored only once the model has answered through them."""

from flask import Blueprint, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue
from pydantic import BaseModel, ValidationError

from agents.llm import ModelServer
from agents.llm.model import ModelError, Question, Tier
from agents.workflow.trace import Trace
from bot.service.live_settings import is_set, overlay
from bot.store.model_seen import forget_model, had_model, remember_model
from bot.web.auth import visit
from bot.web.setup.forms import MODEL_FIELDS, complaints, model_values
from config.settings import Settings

routes = Blueprint("model", __name__)

TRIAL_SECONDS = 45
SHOWN = tuple(name for name in MODEL_FIELDS if name != "openai_api_key")


class ModelTestResult(BaseModel):
    summary: str


@routes.get("/model")
def form() -> str:
    return _form(_shown(visit().settings), {})


@routes.post("/model")
def save() -> ResponseReturnValue:
    runtime, typed = visit().runtime, {name: request.form.get(name, "") for name in SHOWN}
    environment, stored = runtime.live.environment, runtime.vault.read().get("model", {})
    try:
        values = model_values(request.form, stored)
    except ValidationError as error:
        return _form(typed, complaints(error)), 422
    settings = overlay(environment, {"model": values})
    if not settings.has_model:
        return _form(typed, {"openai_api_key": "Give a key, or the address of a server that needs none."}), 422
    try:
        _try_out(settings)
    except ModelError as error:
        return _form(typed, {}, failure=str(error)), 422
    if not environment.has_model:
        remember_model(runtime.database)
        runtime.vault.write("model", values)
    return redirect(url_for("site.setup.install.progress", tested=1), 303)


@routes.post("/model/forget")
def forget() -> ResponseReturnValue:
    """The operator chooses to run with the analyzers alone."""
    runtime = visit().runtime
    runtime.vault.forget("model")
    if not runtime.live.environment.has_model:
        forget_model(runtime.database)
    return redirect(url_for(".form"), 303)


def _try_out(settings: Settings) -> None:
    """Asks each model for a structured answer, as a review would. The fallback must not cover for it."""
    alone = {"fallback_model": None, "model_timeout": min(settings.model_timeout, TRIAL_SECONDS)}
    model = ModelServer(settings.model_copy(update=alone)).session(trace=Trace())
    tiers: tuple[Tier, ...] = ("main", "fast") if settings.fast_model else ("main",)
    for tier in tiers:
        model.ask(
            Question(
                "setup", "Summarise the change in one sentence.", "-LIMIT = 1\n+LIMIT = 2", ModelTestResult, tier=tier
            )
        )


def _shown(settings: Settings) -> dict[str, str]:
    return {name: str(getattr(settings, name) or "") for name in SHOWN}


def _form(typed: dict[str, str], errors: dict[str, str], failure: str | None = None) -> str:
    environment = visit().runtime.live.environment
    fixed = [name for name in MODEL_FIELDS if environment.has_model or is_set(environment, name)]
    typed |= {name: value for name, value in _shown(environment).items() if name in fixed}
    settings = visit().settings
    lost = not (settings.has_model or settings.allow_no_model) and had_model(visit().runtime.database)
    return render_template("setup/model.html", typed=typed, fixed=fixed, errors=errors, failure=failure, lost=lost)
