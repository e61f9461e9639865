"""The repository and its pull requests. No two pull requests add the same line, so no cache can answer for one."""

import re
from collections.abc import Iterable

from tests.fakes.model import Flaw

MODULES = 300
FLAW = Flaw("billing/refunds.py", 9, "    return paid + fee", title="The fee is added to the refund")

_MARK = re.compile(r"def surcharge_(\d+)_(\d+)\(")
_MODULE = '''\
"""Tariffs of region {region}."""

from decimal import Decimal

from billing.money import rounded

FREE_BELOW = {region}


def base_{region}(weight: Decimal) -> Decimal:
    if weight < FREE_BELOW:
        return Decimal(0)
    return rounded(weight * Decimal("1.{region}"))


def total_{region}(weights: list[Decimal]) -> Decimal:
    charges = [base_{region}(weight) for weight in weights]
    return {total}
'''
_SURCHARGE = '''

def surcharge_{change}_{region}(weights: list[Decimal]) -> Decimal:
    """Parcels over the limit are handled one by one."""
    heavy = [weight for weight in weights if weight > {limit}]
    if not heavy:
        return Decimal(0)
    excess = sum(weight - {limit} for weight in heavy)
    return rounded(excess / 4 + len(heavy))
'''
_REFUND = '''\
"""What a customer gets back."""

from decimal import Decimal


def refund(paid: Decimal, fee: Decimal) -> Decimal:
    """What was paid, less the handling fee."""
    {body}
'''


def base() -> dict[str, str]:
    modules = {_path(n): _MODULE.format(region=n, total="sum(charges, Decimal(0))") for n in range(1, MODULES)}
    money = "from decimal import Decimal\n\n\ndef rounded(amount: Decimal) -> Decimal:\n    return round(amount, 2)\n"
    return modules | {"billing/money.py": money, FLAW.path: _REFUND.format(body="return paid - fee")}


def change(number: int, size: int) -> dict[str, str]:
    """Each file has a line edited and a function added. The flaw is in the largest, which PR-Agent reads first."""

    def added(region: int) -> str:
        return _SURCHARGE.format(change=number, region=region, limit=30 + number)

    def edited(region: int) -> str:
        total = f"sum(charges, surcharge_{number}_{region}(weights))"
        return _MODULE.format(region=region, total=total) + added(region)

    flawed = _REFUND.format(body=f"fee = min(fee, paid)\n{FLAW.quote}")
    extra = added(0) + added(0).replace("surcharge", "allowance")
    files = {_path(region): edited(region) for region in range(1, size)}
    return files | {FLAW.path: flawed + extra.replace("rounded(", "Decimal(")}


def files_read(prompts: Iterable[str]) -> int:
    """How many changed files have their new function in these prompts."""
    return len({mark for prompt in prompts for mark in _MARK.findall(prompt)})


def _path(region: int) -> str:
    return f"billing/zone_{region // 30}/region_{region}.py"
