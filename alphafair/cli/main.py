"""The `alphafair` command: dispatch, and the one place where errors become exit codes."""

import argparse
import atexit
import codecs
import gc
import io
import os
import signal
import sys
import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, redirect_stdout
from importlib import import_module
from typing import Any, NoReturn

from alphafair import __version__
from alphafair.atomic import is_stdout
from alphafair.cli import commands
from alphafair.errors import AlphaFairError, AlphaFairWarning

# Each is served by `commands`, or by a module of its own name, with add_arguments() and main().
COMMANDS = {
    "run": "run the paper's experiment, or a sweep of them",
    "plot": "draw figures and tables from saved runs",
    "audit": "measure the gaps between groups in a file of scores",
    "fit": "fit a wrapper that repairs a gap, and judge it on held-out rows",
    "frontier": "fit a menu of repairs, from none to the tightest, with what each costs",
    "apply": "write a file's rows with their repaired scores",
    "explain": "show a wrapper's rules, its tree, or the arithmetic for one row",
    "export": "print a wrapper as one SQL SELECT, to run in your own database",
    "sample": "write a year of bundled, real scores to try the commands on",
    "cache": "show how large the experiments' cache is, or clear it",
}
_WRITE_FOLDERS = ("plot", "frontier")
_PLAIN_SIGNS = str.maketrans(
    {"≥": ">=", "≤": "<=", "−": "-", "→": "->", "×": "x", "±": "+/-", "α": "alpha"}
)


class _StoreOnce(argparse.Action):
    """Store a value, where argparse would let a second one replace the first in silence."""

    given = False

    def __call__(self, parser: Any, namespace: Any, values: Any, option: str | None = None) -> None:
        if option and self.given:
            parser.error(f"{option} is given twice, and takes one value")
        self.given = True
        setattr(namespace, self.dest, values)


class _Parser(argparse.ArgumentParser):
    def __init__(self, **keywords: Any) -> None:
        super().__init__(**keywords)
        self.register("action", None, _StoreOnce)

    def error(self, message: str) -> NoReturn:
        raise AlphaFairError(f"{message}. See `{self.prog} --help`.")


def _messages_apart_from_output(
    command: str, arguments: argparse.Namespace
) -> AbstractContextManager[object]:
    """Where a file is written to standard output, print everything else to standard error."""
    if not any(is_stdout(getattr(arguments, name, None)) for name in ("output", "report")):
        return nullcontext()
    if command in _WRITE_FOLDERS:
        raise AlphaFairError(f"`{command}` writes several files. Give --output a folder's name.")
    if getattr(arguments, "json", False):
        raise AlphaFairError("--json needs standard output to itself. Name a file to write.")
    return redirect_stdout(sys.stderr)


class _Terminated(KeyboardInterrupt):
    """SIGTERM. It is no SystemExit, which would pass for a library's or a user's own exit."""


def _terminate(*_: object) -> NoReturn:
    raise _Terminated


@contextmanager
def _cleaning_up_when_terminated() -> Iterator[None]:
    """Turn SIGTERM into an exception, so that unfinished files are removed as on Ctrl-C."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    earlier = signal.signal(signal.SIGTERM, _terminate)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, earlier)


def _dispatch(argv: Sequence[str]) -> int:
    if argv and argv[0] == "-sc":
        # Hydra's tab completion calls the program with no command.
        argv = ["run", *argv]
    if argv and argv[0] in COMMANDS:
        module = "commands" if argv[0] in commands.COMMANDS else argv[0]
        command = import_module(f"alphafair.cli.{module}")
        parser = _Parser(prog=f"alphafair {argv[0]}", description=COMMANDS[argv[0]])
        parser.set_defaults(command=argv[0])
        command.add_arguments(parser)
        arguments = parser.parse_intermixed_args(argv[1:])
        with _messages_apart_from_output(argv[0], arguments):
            return int(command.main(arguments))
    parser = _Parser(
        prog="alphafair",
        description="Repair the fairness of a model that cannot be retrained.",
        epilog="`alphafair COMMAND --help` lists a command's options.",
    )
    parser.add_argument("--version", action="version", version=f"alphafair {__version__}")
    listed = parser.add_subparsers(title="commands", metavar="COMMAND")
    for name, summary in COMMANDS.items():
        listed.add_parser(name, help=summary)
    parser.parse_args(argv)
    parser.print_help()
    return 0


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    print(f"warning: {message}", file=sys.stderr)


def _spelled_out(error: Any) -> tuple[str, int]:
    text = error.object[error.start : error.end].translate(_PLAIN_SIGNS)
    return text.encode("ascii", "backslashreplace").decode(), error.end


def _flush_output() -> None:
    try:
        print(end="", flush=True)
    except OSError:
        # Or Python would try again as it exits, and print a traceback.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        raise


def main(argv: Sequence[str] | None = None) -> int:
    # Python would search the libraries' objects for garbage again and again, and once more at exit.
    gc.set_threshold(20_000)
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A console that lacks α or ≥ should still get the result.
        codecs.register_error("spelled_out", _spelled_out)
        sys.stdout.reconfigure(errors="spelled_out")
    try:
        with warnings.catch_warnings(), _cleaning_up_when_terminated():
            warnings.simplefilter("default", AlphaFairWarning)
            warnings.showwarning = _show_warning
            try:
                return _dispatch(sys.argv[1:] if argv is None else argv)
            finally:
                _flush_output()
    except BrokenPipeError:
        return 128 + 13  # the reader left, as `| head` does: the shell's code for SIGPIPE
    except (AlphaFairError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    except _Terminated:
        return 128 + signal.SIGTERM
    except KeyboardInterrupt:
        print("interrupted", file=sys.stderr)
        return 130
