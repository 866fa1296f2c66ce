"""Parse the command line and start a front end, importing only that one."""

import asyncio
import gc
import io
import logging
import os
import sys
from collections.abc import Sequence

from lsp_agent.cli.arguments import build_parser
from lsp_agent.cli.front_ends import front_end
from lsp_agent.system.errors import ExplainedError

USAGE_ERROR = 2


def main(arguments: Sequence[str] | None = None) -> int:
    # We make many short-lived containers and few cycles, so the default of 700 only adds pauses.
    gc.set_threshold(20_000)
    _prepare_streams()
    parser = build_parser()
    options = parser.parse_args(arguments)
    if options.prompt is not None and options.command:
        parser.error(f"-p cannot be used with {options.command}. Quote the whole prompt")
    talkative = options.verbose or options.command == "serve"
    logging.basicConfig(level=logging.WARNING if talkative else logging.ERROR, format="lsp-agent: %(message)s")
    try:
        return asyncio.run(front_end(options))
    except ExplainedError as error:
        print(f"lsp-agent: {error}", file=sys.stderr)
        return USAGE_ERROR
    except OSError as error:
        print(f"lsp-agent: {error.filename or 'system error'}: {error.strerror}", file=sys.stderr)
        return USAGE_ERROR
    except KeyboardInterrupt:
        return 130


def _prepare_streams() -> None:
    for name, mode, encoding in (("stdin", "r", "utf-8-sig"), ("stdout", "w", "utf-8"), ("stderr", "w", "utf-8")):
        if (stream := getattr(sys, name)) is None:  # It was closed, as by `2>&-`.
            setattr(sys, name, open(os.devnull, mode, encoding=encoding, errors="replace"))  # noqa: SIM115
        elif isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding=encoding, errors="replace")
