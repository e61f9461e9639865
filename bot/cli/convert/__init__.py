"""Converts another review bot's config file into ours."""

import re

from bot.cli.convert import coderabbit, pr_agent
from bot.cli.convert.conversion import Conversion
from config.fields import decode
from config.loader import ConfigFile

_FORMATS = (coderabbit, pr_agent)


def _other_bot(file: ConfigFile) -> str | None:
    """Names the bot that a file was written for, by the file's name or else by its sections."""
    name, source = file.name.rpartition("/")[2].lower(), decode(file.data)
    by_name = (each.NAME for each in _FORMATS if re.search(each.FILE_NAME, name))
    by_sections = (each.NAME for each in _FORMATS if re.search(each.SECTIONS, source, re.MULTILINE | re.IGNORECASE))
    return next(by_name, None) or next(by_sections, None)


def why_not_ours(file: ConfigFile) -> str | None:
    """Explains that a file is another bot's. Parsed as ours, it would give the defaults and seem valid."""
    bot = _other_bot(file)
    return bot and f"{file.name} is written for {bot}. Convert it with `diffjury config init --from FILE`."


def convert(file: ConfigFile, default_branch: str | None) -> Conversion | None:
    """Returns None for a file of no known bot. Raises `ConfigError` for one that cannot be parsed."""
    match _other_bot(file):
        case coderabbit.NAME:
            return coderabbit.convert(file.data, default_branch)
        case pr_agent.NAME:
            return pr_agent.convert(file.data)
    return None
