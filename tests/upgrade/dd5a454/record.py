"""Records the files in this folder by using the server of commit dd5a454. It is not a test.

It runs only in a checkout of that commit, whose modules and fakes it imports:

    PYTHONPATH=. .venv/bin/python path/to/record.py OUTPUT_FOLDER
"""

import html
import json
import re
import shutil
import sqlite3
import subprocess
import sys
import threading
import time
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

import requests

from bot import web
from bot.runtime import Runtime
from config import Settings
from tests.e2e.samples import BROKEN, FLAW, OTHER_BROKEN, OTHER_FLAW, OTHER_PATH, OTHER_SOUND, PATH, SOUND
from tests.e2e.talking import CONCEDES, DISPROOF, SCALE, SCALE_SOURCE
from tests.fakes.github import FakeGitHub, People
from tests.fakes.model import FakeModel, Flaw, use
from tests.fakes.product import DIFFJURY, Product, wait_for

NIT = Flaw(PATH, 1, "def postage(grams, rate):", "The unit of the rate is unclear", severity="low")
SLOW = "UNFINISHED = True\n"


def set_up(server, github, model):
    browser = requests.Session()

    def hidden(page, name):
        return html.unescape(re.search(f'name="{name}" value="([^"]*)"', page.text)[1])

    def action(page):
        return html.unescape(re.findall(r'action="([^"]*)"', page.text)[-1])

    page = browser.get(re.search(r"http\S+/setup\S+", server.log)[0].replace("localhost", "127.0.0.1"))
    plan = {"github_api_url": github.origin, "public_url": server.url, "default_mode": "gate", "contents": "write"}
    page = browser.post(f"{server.url}/setup/app", plan | {"csrf": hidden(page, "csrf")})
    page = requests.post(action(page), {"manifest": hidden(page, "manifest")})
    page = browser.get(requests.post(github.origin + action(page), allow_redirects=False).headers["Location"])
    form = {"openai_base_url": model.url, "openai_api_key": "made-up-key", "model": "stored-model"}
    form |= {"fast_model": "stored-fast-model", "context_tokens": "64000", "csrf": hidden(page, "csrf")}
    browser.post(f"{server.url}/setup/model", form).raise_for_status()
    time.sleep(2)


def work(server, github, model):
    """Returns the pull requests by what they are for, with the server killed in the middle of its work."""
    shop, pulls = People(github, github.repository("acme", files={SCALE: SCALE_SOURCE})), {}
    model.flaws += [FLAW, OTHER_FLAW, NIT]
    model.answers |= {"conversation": {"answer": "Noted."}, "summariser": {"summary": "The depot is in Tromsø."}}

    def settle():
        for _ in range(3):
            github.flush()
            wait_for(lambda: not any(server.queue()[state] for state in ("waiting", "running")), "quiet", pause=0.1)

    def reviewed(name, files, people=shop, **fields):
        files = {path: f"{source}# {name}\n" for path, source in files.items()}
        pulls[name] = pull = people.open(files, title=fields.pop("title", name), **fields)
        wait_for(lambda: pull.conclusions, name)
        settle()
        return pull

    pull = reviewed("open", {PATH: BROKEN, OTHER_PATH: OTHER_BROKEN})
    shop.push(pull, {OTHER_PATH: OTHER_SOUND})
    settle()
    for turn in range(4):
        shop.reply(pull, pull.threads[0], "author", f"Question {turn}: " + "why is the weight wrong here? " * 30)
        settle()
    model.script(use("propose_learning", convention="Rates are per kilo.", paths="shipping/"), agent="conversation")
    shop.reply(pull, pull.threads[0], "author", "Our rates are always per kilo.")
    settle()
    shop.say(pull, "writer", "/review remember for shipping/**: Weights are whole grams.")

    pull = reviewed("overridden", {PATH: BROKEN})
    shop.say(pull, "writer", "/review approve")
    shop.say(reviewed("paused", {PATH: SOUND}), "writer", "/review pause")
    shop.approve(reviewed("fork", {OTHER_PATH: OTHER_SOUND}, fork=True, author="stranger"), "writer")
    shop.configure("language: auto\n")
    reviewed("chinese", {PATH: BROKEN}, title="添加运费计算")
    gone = People(github, github.repository("gone"))
    reviewed("uninstalled", {OTHER_PATH: OTHER_SOUND}, gone)

    thrifty, count = People(github, github.repository("thrifty")), model.count
    model.count = lambda call: 1_000_000
    reviewed("costly", {OTHER_PATH: OTHER_SOUND}, thrifty)
    model.count = count
    reviewed("over budget", {PATH: SOUND}, thrifty)

    busy, shared = reviewed("busy", {PATH: BROKEN}), reviewed("shared", {OTHER_PATH: OTHER_BROKEN})
    pull = reviewed("dismissed", {PATH: BROKEN})
    shop.reply(pull, pull.threads[0], "writer", "/review dismiss The scale gives tonnes.")
    settle()

    # From here on jobs get stuck, and others queue behind them.
    never = threading.Event()
    model.intercept = lambda call: never.wait() if call.agent == "quality" and SLOW.strip() in call.prompt else None
    shop.push(busy, {"slow.py": SLOW})
    wait_for(lambda: any(SLOW.strip() in call.prompt for call in model.of("quality")), "the review to start")
    model.script(CONCEDES, agent="conversation")
    model.script(DISPROOF, agent="verifier")
    shop.reply(busy, busy.threads[0], "writer", "The scale gives tonnes.")
    wait_for(lambda: len(busy.threads[0].replies) == 2, "the withdrawal")
    shop.say(busy, "writer", "/review deep rounding")
    shop.say(busy, "writer", "/review pause")
    time.sleep(2)
    shop.fail("POST .*/check-runs", None)
    stuck = shop.fail("POST .*/check-runs", None, gate=never)
    pulls["twin"] = shop.open({}, at=shared.head, title="twin")
    wait_for(lambda: not stuck.times, "the shared check")
    time.sleep(2)
    server.kill()

    # With a receiver and no worker, jobs stay in the inbox.
    runtime = Runtime(Settings(data_dir=server.folder / "data"))
    threading.Thread(target=web.build(runtime).run, args=("127.0.0.1", server.port), daemon=True).start()
    time.sleep(1)
    pulls["unreviewed"] = pull = shop.open({OTHER_PATH: OTHER_SOUND}, title="unreviewed")
    shop.push(pull, {OTHER_PATH: OTHER_BROKEN})
    shop.say(pulls["paused"], "writer", "/review help")
    shop.reply(pulls["open"], pulls["open"].threads[0], "author", "Where is the depot?")
    shop.approve(pulls["chinese"], "writer")
    shop.rerun(pulls["overridden"].checks[-1], "writer")
    shop.enqueue(pulls["fork"])
    gone.uninstall()
    assert all(delivery.status == 202 for delivery in github.deliveries[-8:])
    return pulls


def fields(item, *leaving):
    return {name: value for name, value in vars(item).items() if name not in leaving}


def comment(item):
    replies = [comment(reply) for reply in item.replies]
    return fields(item, "parent") | {"review": item.review and item.review.id, "replies": replies}


def repository(item):
    pulls = [
        fields(pull, "repository")
        | {"reviews": list(map(fields, pull.reviews))}
        | {name: list(map(comment, getattr(pull, name))) for name in ("threads", "comments")}
        for pull in item.pulls.values()
    ]
    names = {"owner": item.owner, "installation": item.installation.id, "name": item.name, "id": item.id}
    git = {"git": item.git.run("fast-export", "--all").decode(), "tips": item.git.tips}
    return names | git | {"checks": list(map(fields, item.checks)), "pulls": pulls}


def save(output, data, github):
    for database in data.glob("*.db"):
        with closing(sqlite3.connect(database)) as connection:
            if "inbox" not in database.name:
                connection.execute("DELETE FROM traces WHERE run > 1")  # one is enough, and they are large
            (output / f"{database.stem}.sql").write_text("\n".join(connection.iterdump()) + "\n")
    for name in ("encryption-key", "admin-token"):
        shutil.copyfile(data / name, output / name)
    repositories = [repository(r) for each in github.installations.values() for r in each.repositories.values()]
    state = {"time": int(time.time()), "origin": github.origin, "repositories": repositories}
    (output / "github.json").write_text(json.dumps(state, indent=1, ensure_ascii=False) + "\n")


def evaluate(output, model, folder):
    model.flaws.append(Flaw("auth/login.py", 12, "        lock(user.name, 15 * 60)", "The lock is in milliseconds"))
    command = [DIFFJURY, "eval", "examples/cases/python-wrong-unit", "--save", output / "evaluation.json"]
    subprocess.run(command, env=model.env | {"PATH": "/usr/bin:/bin", "HOME": folder}, check=True)


if __name__ == "__main__":
    with TemporaryDirectory() as folder, FakeGitHub(Path(folder, "github")) as github, FakeModel() as model:
        server = Product(Path(folder, "server"), {"DIFFJURY_DAILY_TOKEN_BUDGET": "900000"})
        try:
            server.start()
            set_up(server, github, model)
            work(server, github, model)
        finally:
            server.kill()
        save(Path(sys.argv[1]), server.folder / "data", github)
        evaluate(Path(sys.argv[1]), model, folder)
