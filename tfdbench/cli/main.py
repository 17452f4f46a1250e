"""The `tfdbench` command."""

import io
import signal
import sys
from typing import Any

import click

from tfdbench.cli.ablate import ablate
from tfdbench.cli.check import check
from tfdbench.cli.demo import demo
from tfdbench.cli.impute import impute
from tfdbench.cli.list import list_names
from tfdbench.cli.mortality import mortality
from tfdbench.cli.report import report
from tfdbench.cli.run import run
from tfdbench.cli.spectrum import spectrum
from tfdbench.errors import InputError

RESUMABLE_COMMANDS = ("run", "ablate", "mortality", "demo")


class _UsageError(click.ClickException):
    exit_code = 2


class _Group(click.Group):
    def main(self, *args: Any, **kwargs: Any) -> Any:
        if isinstance(sys.stdout, io.TextIOWrapper):  # redirected on Windows, its encoding lacks characters such as λ
            sys.stdout.reconfigure(errors="backslashreplace")
        return super().main(*args, **kwargs)

    def invoke(self, ctx: click.Context) -> Any:
        received_signal = signal.SIGINT

        def handle_signal(signal_number: int, frame: object) -> None:
            nonlocal received_signal
            received_signal = signal.Signals(signal_number)
            raise KeyboardInterrupt

        previous_handler = signal.signal(signal.SIGTERM, handle_signal)
        try:
            return super().invoke(ctx)
        except KeyboardInterrupt:
            click.echo("\nStopped.", err=True)
            if ctx.invoked_subcommand in RESUMABLE_COMMANDS:
                click.echo("Finished runs and checkpoints are kept: repeat the command to resume.", err=True)
            raise click.exceptions.Exit(128 + received_signal) from None
        except BrokenPipeError:
            raise  # click exits silently on this one
        except InputError as error:
            raise _UsageError(error.format_for_cli()) from error
        except OSError as error:
            raise _UsageError(str(error)) from error
        finally:
            signal.signal(signal.SIGTERM, previous_handler)


@click.group(
    cls=_Group,
    commands=[run, impute, ablate, report, check, spectrum, mortality, list_names, demo],
    context_settings={"help_option_names": ["-h", "--help"], "show_default": True, "max_content_width": 110},
)
@click.version_option(package_name="tfdbench")
def main() -> None:
    """Benchmark time-series imputers under one masking protocol."""
