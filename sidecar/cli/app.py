"""The table of commands. A command imports what it needs when it runs, so that `--help` and `status` are quick."""

import typer

app = typer.Typer(
    help="Memory across sessions for DeepSeek Harness (dsh).",
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
