"""Run by the Python of multilspy's environment, where lsp_agent cannot be imported.

Takes a language and a folder, installs the server there and prints `[command, environment]` as JSON.
"""

import contextlib
import importlib
import json
import platform
import subprocess
import sys
from pathlib import Path
from typing import Any
from unittest import mock

_run = subprocess.run


class _Logger:
    """multilspy logs why a download failed, and raises an error that does not say."""

    def log(self, message: str, *_: object) -> None:
        print(message[:500], file=sys.stderr)


def _run_audibly(*arguments: Any, **options: Any) -> Any:
    """multilspy discards npm's stderr, and with it the cause of any failure."""
    if options.get("stderr") == subprocess.DEVNULL:
        del options["stderr"]
    return _run(*arguments, **options)


def main(language: str, folder: str) -> None:
    # By name, because multilspy is not installed where this file is type-checked.
    multilspy = importlib.import_module("multilspy")
    settings = importlib.import_module("multilspy.multilspy_config")
    config = settings.MultilspyConfig(settings.Language(language), server_install_dir=folder)
    Path(folder).mkdir()
    try:
        # Creating the client installs the server and does not start it. The folder stands in for a repository.
        with mock.patch.object(subprocess, "run", _run_audibly):
            launch = multilspy.LanguageServer.create(config, _Logger(), folder).server.process_launch_info
    except (AssertionError, KeyError) as error:
        sys.exit(f"multilspy may have no build for {platform.system()} on {platform.machine()}: {error!r}")
    except Exception as error:
        sys.exit(str(error))
    finally:
        # multilspy downloads through this folder, and leaves it behind empty.
        with contextlib.suppress(OSError):
            (Path.home() / "multilspy_tmp").rmdir()
    print(json.dumps([launch.cmd, launch.env]))


if __name__ == "__main__":
    main(*sys.argv[1:])
