from contextlib import contextmanager

from bot.pulls.review import review_pull


class Steps:
    def __init__(self):
        self.done = []

    @contextmanager
    def fetch(self):
        self.done.append("open the checkout")
        yield "code"
        self.done.append("close the checkout")

    def review(self, source):
        self.done.append(f"review {source}")
        return "verdict"

    def save(self, result):
        self.done.append(f"save {result}")

    def publish(self, result):
        self.done.append(f"publish {result}")


def test_the_checkout_is_closed_and_the_result_saved_before_anything_is_published():
    steps = Steps()
    assert review_pull(steps) == "verdict"
    assert steps.done == ["open the checkout", "review code", "close the checkout", "save verdict", "publish verdict"]
