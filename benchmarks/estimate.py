"""Compares the backtest's estimate with the tokens that saved `diffjury eval` runs really used.

python benchmarks/estimate.py CASES.jsonl CLONES RUN.json...
"""

import argparse
from functools import partial
from pathlib import Path

from agents.types.review import Usage
from bot.backtest.spending import EstimatingModel
from bot.evaluation.cases import load_cases, open_case
from bot.evaluation.runner import Runner
from bot.evaluation.runs import EvaluationRun
from config import Settings


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", type=Path)
    parser.add_argument("clones", type=Path)
    parser.add_argument("runs", type=Path, nargs="+")
    options = parser.parse_args()

    cases, settings, runner = {case.id: case for case in load_cases(options.cases)}, Settings(), Runner()
    results = [result for path in options.runs for result in EvaluationRun.load(path).results if not result.failure]
    model = EstimatingModel(settings)
    for result in results:
        runner.review(partial(open_case, cases[result.case.id], options.clones, settings), model)
    estimated, used = model.usage.model_dump(), sum((result.usage for result in results), Usage()).model_dump()
    for name in ("input_tokens", "output_tokens", "model_calls"):
        error = estimated[name] / used[name] - 1
        print(f"{len(results)} cases, {name}: estimated {estimated[name]:,}, used {used[name]:,} ({error:+.0%})")


if __name__ == "__main__":
    main()
