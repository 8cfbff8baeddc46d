"""The five commands, and how a run ends."""

import gc
import os
import sys
import warnings
from collections.abc import Sequence

import typer

from gencls.cli.compare import compare
from gencls.cli.fit import fit
from gencls.cli.options import with_option_groups
from gencls.cli.output import tell
from gencls.cli.predict import predict
from gencls.cli.sample import sample
from gencls.cli.terms import Terms, speaking
from gencls.cli.verify import verify
from gencls.messages import for_reader
from gencls.version import VERSION

BAD_INPUT, INTERNAL_ERROR, INTERRUPTED, PIPE_CLOSED = 2, 3, 130, 141

# Plain help, because typer's boxed help takes most of a second to import.
app = typer.Typer(
    add_completion=False, rich_markup_mode=None, context_settings={"help_option_names": ["-h", "--help"]}
)
for command in (compare, verify, fit, predict, sample):
    app.command()(with_option_groups(command))


@app.callback(invoke_without_command=True)
def _gencls(
    context: typer.Context, version: bool = typer.Option(False, "--version", help="Show the version.")
) -> None:
    """Generative and discriminative classifiers, by MLE, MAP and full posterior.

    DATA is a CSV, TSV, ARFF, Parquet or xlsx file with --target naming its column of classes, or one
    of iris, wine, breast_cancer, digits and penguins. Results go to stdout, and all else to stderr.

    \b
    Start with:
      gencls compare wine                    which model and method predicts best?
      gencls compare my.csv --target class   the same on your own table
      gencls verify iris                     does optax reach the closed form?
      gencls fit penguins --model nb -o penguins.gencls
      gencls sample penguins.gencls -n 5 -o new.csv
      gencls predict penguins.gencls new.csv
    """
    if version:
        print(f"gencls {VERSION}")
        raise typer.Exit
    if context.invoked_subcommand is None:
        print(context.get_help())


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command and return its exit status."""
    if arguments is None:  # Importing and tracing make many objects and little garbage; this saves a tenth.
        gc.set_threshold(50_000, 20, 20)
        # JAX would take three quarters of a GPU that others may share. Only a command may decide that.
        os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    try:
        with warnings.catch_warnings(), speaking(Terms()):
            _show_warnings_plainly()
            status = typer.main.get_command(app).main(arguments, "gencls", standalone_mode=False)
        sys.stdout.flush()
        return status or 0
    except BrokenPipeError:  # As under `| head`. Python would complain again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return PIPE_CLOSED
    except (KeyboardInterrupt, typer.Abort):
        return INTERRUPTED
    except Exception as error:
        if os.environ.get("GENCLS_TRACEBACK"):
            raise
        message, status = _explain(error)
        tell(f"Error: {message}")
        return status


def _explain(error: Exception) -> tuple[str, int]:
    if isinstance(error, typer.TyperException):
        command = getattr(getattr(error, "ctx", None), "command_path", "gencls")
        message = getattr(error, "format_message", error.__str__)()
        return f"{' '.join(message.split())} (See `{command} --help`.)", BAD_INPUT
    if isinstance(error, OSError) and error.filename is not None:
        return f"{error.filename}: {error.strerror}.", BAD_INPUT
    if isinstance(error, MemoryError):
        return str(error) or "The machine ran out of memory; use fewer rows or columns.", BAD_INPUT
    if isinstance(error, ValueError | TypeError | OSError | ImportError):
        return str(error), BAD_INPUT
    summary = str(error).partition("\n")[0]
    return f"Unexpected {type(error).__name__}: {summary} (GENCLS_TRACEBACK=1 shows where.)", INTERNAL_ERROR


def _show_warnings_plainly() -> None:
    """Each distinct warning once, as a line with no source code in it."""
    shown = set()

    def show(message: Warning | str, *_: object, **__: object) -> None:
        if str(message) not in shown:
            shown.add(str(message))
            tell(f"Warning: {for_reader(message)}")

    warnings.simplefilter("always", UserWarning)
    warnings.showwarning = show
