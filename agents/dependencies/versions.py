"""Orders versions and matches them against ranges, by each ecosystem's own rules.

univers is imported on first use, because that takes a sixth of a second and most changes move no package.
"""

import re
from typing import Any

from agents.dependencies.package import Ecosystem

_SCHEMES = {"pip": "pypi", "rust": "cargo", "go": "golang", "rubygems": "gem", "actions": "npm"}
"""univers's names, where they differ from GitHub's."""
_NEWEST = ".999999"


def comparable(version: str, ecosystem: Ecosystem) -> Any | None:
    """Returns the version as an object that can be ordered, or None for a branch, a commit or the like."""
    from univers.version_range import RANGE_CLASS_BY_SCHEMES

    version = version.removeprefix("v").partition("+")[0]
    if not re.match(r"\d", version) or len(version) > 100:
        return None
    if ecosystem == "actions" and re.fullmatch(r"\d+(\.\d+)?", version):  # Such a tag follows its newest release.
        version += _NEWEST * (2 - version.count("."))
    scheme: Any = RANGE_CLASS_BY_SCHEMES[_SCHEMES.get(ecosystem, ecosystem)]
    try:
        return scheme.version_class(version)
    except Exception:  # noqa: BLE001 - the errors of univers's version classes have no common base
        return None


def in_range(version: str, affected: str, ecosystem: Ecosystem) -> bool | None:
    """Whether a version is in a range such as `>= 1.0, < 1.4.2`. None if that cannot be told."""
    from univers.version_range import build_range_from_github_advisory_constraint as parse_range

    # GitHub means "from the start" by `>= 0`, although a pre-release of 0.0.0 sorts below it.
    bounds = [bound.strip() for bound in affected.split(",") if not re.fullmatch(r"\s*(>=?\s*0(\.0)*)?\s*", bound)]
    if not bounds:
        return True
    if (parsed := comparable(version, ecosystem)) is None:
        return None
    scheme = _SCHEMES.get(ecosystem, ecosystem)
    try:
        return all(parsed in parse_range(scheme, bound.partition("+")[0]) for bound in bounds)
    except Exception:  # noqa: BLE001 - as above
        return None


def is_major(old: str, new: str) -> bool:
    """Whether the first number that is not zero differs: 1.9 to 2.0, or 0.3 to 0.4."""
    before, after = (re.match(r"v?(0\.\d+|\d+)", version) for version in (old, new))
    return bool(before and after and before[1] != after[1])
