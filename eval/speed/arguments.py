"""The options that every benchmark takes."""

import argparse
from pathlib import Path

from eval.speed.workload import WORKLOADS


def shared_parser(command: str, description: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        command, description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--executable", type=Path, help="our command (default: a wheel of this checkout)")
    parser.add_argument("--project", choices=WORKLOADS, default="small", help="the sources (default: small)")
    parser.add_argument("--runs", type=count, default=5, help="timed runs, after warming up (default: 5)")
    return parser


def count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError("must be a whole number, at least 1")
    return int(text)
