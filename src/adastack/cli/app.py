"""The list of commands, and how each kind of failure ends the process."""

import atexit
import gc
import io
import os
import signal
import sys
import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import click

from adastack import __version__
from adastack.cli.commands.drift import drift
from adastack.cli.commands.evaluate import evaluate
from adastack.cli.commands.explain import explain
from adastack.cli.commands.export import export
from adastack.cli.commands.fit import fit
from adastack.cli.commands.predict import predict
from adastack.cli.commands.warmup import warmup
from adastack.cli.messages import tell


@click.group(
    commands=[fit, predict, evaluate, explain, drift, export, warmup],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(__version__, message="adastack %(version)s")
def adastack() -> None:
    """Learn to predict one column of a table from the others.

    \b
      adastack fit train.csv --target Survived --output titanic.adastack
      adastack predict titanic.adastack test.csv --id PassengerId --output submission.csv
    """


def main(arguments: Sequence[str] | None = None) -> None:
    """Run the command, and exit: 0 done, 1 failed, 2 wrong usage, 130 interrupted."""
    with _plain_messages(), _tidy_termination(), _fewer_collections():
        try:
            # On Windows, Click would expand a quoted pattern into several arguments.
            code = adastack.main(
                arguments, "adastack", standalone_mode=False, windows_expand_args=False
            )
            sys.exit(code or 0)
        except click.ClickException as error:
            error.show()
            sys.exit(error.exit_code)
        except click.Abort:
            sys.exit(128 + signal.SIGINT)
        except OSError as error:
            _fail(_describe(error))
        except MemoryError:
            _fail("There is not enough memory for this table.")
        except (ValueError, ImportError) as error:  # bad input; an extra that is not installed
            _fail(error)


def _fail(message: object) -> None:
    tell("error", message)
    try:
        sys.stdout.flush()
    except OSError:  # Python would try again on its way out, and complain at length
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    sys.exit(1)


def _describe(error: OSError) -> str:
    cause = error.strerror or str(error)
    return f"{error.filename}: {cause}." if error.filename else f"{cause}."


@contextmanager
def _plain_messages() -> Iterator[None]:
    def show_warning(message: object, *_origin: Any) -> None:
        tell("warning", message)

    # A name that the terminal's encoding lacks is no reason to lose a fit.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    with warnings.catch_warnings():
        warnings.showwarning = show_warning  # type: ignore[assignment]
        yield


@contextmanager
def _tidy_termination() -> Iterator[None]:
    """Unwind on SIGTERM as on Ctrl-C, so that no half-written file is left behind."""

    def interrupt_again(unraisable: Any) -> None:
        # While Numba compiles, Ctrl-C can land in a C callback, which swallows exceptions.
        if unraisable.exc_type is KeyboardInterrupt:
            threading.Timer(0.01, signal.raise_signal, [signal.SIGTERM]).start()
        else:
            usual_hook(unraisable)

    usual_handler = signal.signal(signal.SIGTERM, signal.default_int_handler)
    usual_hook, sys.unraisablehook = sys.unraisablehook, interrupt_again
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, usual_handler)
        sys.unraisablehook = usual_hook


@contextmanager
def _fewer_collections() -> Iterator[None]:
    """Spare the garbage collector the libraries' objects, which live as long as the process.

    It would scan them all several times while they load, and again at exit: half a second in all.
    """
    usual = gc.get_threshold()
    gc.set_threshold(*usual[:2], 1_000)  # young objects are collected as often as ever
    atexit.register(gc.freeze)
    try:
        yield
    finally:
        gc.set_threshold(*usual)
