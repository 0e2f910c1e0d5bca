"""The ``moc`` command."""

import argparse
import sys
from collections.abc import Sequence

import moc
from moc.cli import demo


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="moc", description=moc.__doc__)
    parser.add_argument("--version", action="version", version=moc.__version__)
    commands = parser.add_subparsers(required=True, metavar="command")
    demo.add_to(commands)
    options = parser.parse_args(arguments)
    try:
        return int(options.run(options))
    except (ValueError, OSError) as error:
        print(f"moc: error: {' '.join(str(error).split())}", file=sys.stderr)
        return 1
