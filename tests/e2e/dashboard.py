"""The operator's view of an `InProcessBot`."""

import csv
import io
import re

from bot import web
from bot.service.runtime import Runtime, prepare
from tests.bot.web.visitor import post, signed_in, words


class Dashboard:
    def __init__(self, in_process):
        prepare(in_process.settings)
        self._in_process, self._runtime = in_process, Runtime(in_process.settings)
        self._client = web.build(self._runtime).test_client()
        self._client.runtime = self._runtime
        self.get = signed_in(self._client).get

    def page(self, pull):
        return self.get(f"/pulls/{pull.repository.id}/{pull.number}")

    def section(self, pull, name):
        """The words of the findings, the files or the history."""
        return words(self.page(pull)).partition(f" {name} ")[2]

    def verdict_and_check(self, pull):
        page = self.page(pull).text
        return re.search(r'"badge \w+">([^<]+)', page)[1], re.search(r"Check</dt><dd><b>([^<]+)", page)[1]

    def listed_verdict(self, pull):
        listed = self.get("/", query_string={"repository": pull.repository.address.full_name, "number": pull.number})
        [verdict] = re.findall(r'"badge \w+">([^<]+)', listed.text)
        return verdict

    def tokens(self, repository):
        rows = csv.DictReader(io.StringIO(self.get("/spend.csv").text))
        ours = (row for row in rows if row["repository"] == repository.address.full_name)
        return sum(int(row["input_tokens"]) + int(row["output_tokens"]) for row in ours)

    def held(self, repository):
        """Whether each pull request that the queue lists has a Retry button, by number."""
        page = self.get("/queue").text
        numbers = re.findall(rf'href="/pulls/{repository.id}/(\d+)"', page)
        return {int(number): f'value="{repository.id}/{number}"' in page for number in numbers}

    def retry_all(self, repository):
        """Presses the button, and runs this repository's jobs. Those of other tests are dropped."""
        post(self._client, "/queue/retry", job="held")
        queued = self._runtime.inbox.queued_jobs()
        self._runtime.inbox.remove([each.id for each in queued])
        for each in queued:
            if each.job.repository.id == repository.id:
                self._in_process.enqueue(each.job)
        self._in_process.drain()

    def close(self):
        self._runtime.close()
