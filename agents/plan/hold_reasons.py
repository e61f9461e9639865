"""Why a change must wait for a person, however clean it seems.

A model can be talked into silence by the code that it reads. These rules cannot.
"""

from collections.abc import Iterator

from agents.types.change import Change
from agents.types.message import Message, listing, text
from agents.types.workspace import Workspace
from config import RepoConfig
from config.loader import CONFIG_PATHS, ConfigFile, parse_config


def hold_reasons(change: Change, config: RepoConfig) -> Iterator[Message]:
    names = [name for file in change.files for name in file.names]
    if change.from_fork and not config.verdict.approve_forks:
        yield text("The branch is a fork's, so a person must look.")
    configs = {*CONFIG_PATHS, *(name for file in change.files if file.linked_config for name in file.names)}
    if guarded := [name for name in names if name in configs or config.verdict.needs_person(name)]:
        yield text("It touches paths that a person must approve: {paths}.", paths=listing(guarded))
    if guidelines := [name for name in names if config.guidelines.matches(name)]:
        yield text("It changes the guidelines that reviews follow: {paths}.", paths=listing(guidelines))


def config_breakage(change: Change, workspace: Workspace) -> Iterator[Message]:
    """The proposed config is only checked, never obeyed."""
    for path in CONFIG_PATHS:
        source = workspace.read(path) if path in change.by_path else None
        if source is not None and (error := parse_config(ConfigFile(path, source.encode())).error):
            yield text("Merging this would break the config and hold every later review: {error}", error=str(error))
