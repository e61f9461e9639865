from tests.fakes.model import Flaw

PATH = "app/paging.py"
RIGHT = '''\
def page(items, number, size):
    """Pages count from one."""
    if number < 1:
        raise ValueError("no such page")
    start = (number - 1) * size
    return items[start : start + size]
'''
WRONG = RIGHT.replace("(number - 1) * size", "number * size")
SKIPS = Flaw(PATH, 5, "start = number * size", "The first page is skipped")


def filler(index, functions=5):
    return "\n\n".join(f"def step_{index}_{n}(value):\n    return value + {index * n}\n" for n in range(functions))


def assessment(*findings, score=5):
    return {"score": score, "summary": "Adds paging.", "findings": list(findings)}
