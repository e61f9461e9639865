"""Text that is safe to show on a terminal."""

from bot.render.inert import UNSEEN


def printable(text: str) -> str:
    """Spells out what a terminal would act on or hide. Tabs and line feeds stay."""
    return UNSEEN.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


def one_line(text: str) -> str:
    return printable(text).replace("\n", "\\n")
