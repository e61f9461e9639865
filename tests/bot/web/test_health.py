from prometheus_client.parser import text_string_to_metric_families
from pydantic import SecretStr

import bot
from bot.queue.heartbeat import Heartbeat
from bot.store.tables import workers
from tests.bot.queue.queues import job
from tests.fakes.product import reserved_port

APP = {"github_app_id": "1", "github_private_key": SecretStr("never used")}


def scrape(client):
    families = text_string_to_metric_families(client.get("/metrics").text)
    return {(sample.name, *sample.labels.values()): sample.value for family in families for sample in family.samples}


def test_ready_means_an_app_a_secret_and_a_live_worker(serve, tmp_path):
    bare = serve(github_webhook_secret=None).get("/readyz")
    assert bare.status_code == 503
    assert bare.text.splitlines() == ["No GitHub App is set up", "No webhook secret is set", "No worker is running"]

    client = serve(**APP)
    Heartbeat(client.runtime.database, tmp_path, 60).start()
    assert client.get("/readyz").status_code == 200
    client.runtime.database.execute(workers.update().values(seen=workers.c.seen - 61))
    assert client.get("/readyz").text == "No worker is running\n"


def test_with_the_database_down_it_is_alive_and_says_so(serve):
    client = serve(database_url=SecretStr(f"postgresql://user:hunter2@127.0.0.1:{reserved_port()}/gone"))
    assert client.get("/healthz").status_code == 200
    assert (client.get("/readyz").status_code, scrape(client)) == (503, {("diffjury_database_up",): 0})


def test_any_process_reports_the_totals_of_all(serve):
    first, second = serve(), serve()
    for client, seconds in ((first, 0.3), (second, 20), (second, 7)):
        client.runtime.metrics.reviews.labels("approve").inc()
        client.runtime.metrics.job_duration.observe(seconds)
        client.runtime.metrics.flush()
    first.runtime.inbox.put([job("now")])
    first.runtime.inbox.put([job("later")], delay=3600)

    seen = scrape(serve())
    assert seen["diffjury_reviews_total", "approve"] == 3
    assert seen["diffjury_job_duration_seconds_sum",] == 27.3
    buckets = [value for key, value in seen.items() if key[0] == "diffjury_job_duration_seconds_bucket"]
    assert buckets == [0, 1, 1, 1, 1, 2, 3, 3, 3, 3, 3, 3, 3]
    assert (seen["diffjury_queue_jobs", "waiting"], seen["diffjury_queue_jobs", "delayed"]) == (1, 1)
    assert "acme" not in str(seen)


def test_create_app_needs_nothing_but_a_folder(stored_settings):
    client = bot.create_app(stored_settings).test_client()
    assert [client.get(path).status_code for path in ("/healthz", "/readyz", "/webhook")] == [200, 503, 405]
