"""The `diffjury` command. A subcommand is imported only when it is run."""

from pkgutil import resolve_name

import click

COMMANDS = {
    "review": ("bot.cli.review:command", "Review a diff, a git range, the working changes or a pull request."),
    "serve": ("bot.cli.service:serve", "Receive GitHub's webhooks and review pull requests."),
    "worker": ("bot.cli.service:worker", "Review pull requests that another process received."),
    "backup": ("bot.cli.service:backup", "Copy the database while the service runs."),
    "doctor": ("bot.cli.doctor:command", "Test the set-up and say how to fix it."),
    "backtest": ("bot.cli.backtest:command", "Show what past changes' reviews would have said, and cost."),
    "eval": ("bot.cli.eval:command", "Measure review quality on labelled cases."),
    "config": ("bot.cli.config:command", "Check, create or describe a repository's config file."),
}
"""Where each subcommand is defined, and its line in `--help`."""


class LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return resolve_name(COMMANDS[cmd_name][0]) if cmd_name in COMMANDS else None

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(name, summary) for name, (_, summary) in COMMANDS.items()])


@click.group(cls=LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="diffjury", message="diffjury %(version)s")
def main() -> None:
    """Review pull requests, and give a verdict that a team can gate merges on."""
