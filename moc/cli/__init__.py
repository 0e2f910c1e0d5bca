"""The ``moc`` command.

``arguments.py`` declares the flags and ``commands.py`` runs the commands. ``request.py`` turns the
files and flags into an explainer and a question, and ``writing.py`` writes the results.
"""

import argparse
import re
import sys
from collections.abc import Sequence
from typing import NoReturn

import moc
from moc.cli import commands, demo, review
from moc.cli.arguments import add_advise, add_compile, add_demo, add_explain, add_review
from moc.common.checks import suggestion


class _Parser(argparse.ArgumentParser):
    """Reports wrong usage in one line, without the whole usage text."""

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"moc: error: {message}. See {self.prog} --help.\n")


def main(arguments: Sequence[str] | None = None) -> int:
    parser = _Parser(prog="moc", description=moc.__doc__)
    parser.add_argument("--version", action="version", version=moc.__version__)
    subparsers = parser.add_subparsers(required=True, metavar="command", dest="command")
    add_demo(subparsers).set_defaults(run=demo.run)
    add_explain(subparsers).set_defaults(run=commands.explain)
    add_advise(subparsers).set_defaults(run=commands.advise)
    add_review(subparsers).set_defaults(run=review.run)
    add_compile(subparsers).set_defaults(run=commands.compile_kernels)
    options, unknown = parser.parse_known_args(arguments)
    if unknown:
        command = subparsers.choices[options.command]
        flags = re.findall(r"--[\w-]+", command.format_usage())
        command.error(f"unknown argument {unknown[0]}. {suggestion(unknown[0], flags).rstrip('.')}")
    try:
        return int(options.run(options))
    except (ValueError, TypeError, OSError, ImportError, LookupError) as error:
        print(f"moc: error: {' '.join(str(error).splitlines())}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        hint = " Add --resume to continue where it stopped." if "resume" in options else ""
        print(f"moc: interrupted.{hint}", file=sys.stderr)
        return 130
