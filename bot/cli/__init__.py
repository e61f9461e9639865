"""The `diffjury` command. Each subcommand is a module here, imported only when it is run."""

from importlib import import_module

import click

COMMANDS = {
    "review": "Review a diff, a git range, the working changes or a pull request.",
    "serve": "Receive GitHub's webhooks and review pull requests.",
    "worker": "Review pull requests that another process received.",
    "backup": "Copy the database while the service runs.",
    "doctor": "Test the set-up and say how to mend it.",
    "eval": "Measure review quality on labelled cases.",
    "config": "Check, create or describe a repository's config file.",
}


class LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return import_module(f"{__name__}.{cmd_name}").command if cmd_name in COMMANDS else None

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(COMMANDS.items()))


@click.group(cls=LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="diffjury", message="diffjury %(version)s")
def main() -> None:
    """Review pull requests, and give a verdict that a team can gate merges on."""
