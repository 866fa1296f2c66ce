"""A project in which changing one signature breaks a caller in another file."""

import json
import sys
from pathlib import Path

from tests.rig.scripted_model import call

SHOP = {
    "prices.py": "def total(items: list[int]) -> int:\n    return sum(items)\n",
    "checkout.py": "from prices import total\n\n\ndef pay() -> int:\n    return total([1, 2])\n",
}


def edit(file_path, old_string, new_string, **more):
    return call("edit", file_path=file_path, old_string=old_string, new_string=new_string, **more)


def bash(command, **more):
    return call("bash", command=command, **more)


def patch(*lines):
    return call("apply_patch", patch="\n".join(["*** Begin Patch", *lines, "*** End Patch"]))


def break_the_caller():
    return edit("prices.py", "items: list[int]", "items: list[int], tax: int")


def repair_the_caller():
    return edit("checkout.py", "total([1, 2])", "total([1, 2], 0)")


def fake_server(*arguments, name="fake"):
    """Settings that put the fake server in charge of `.fake` files."""
    command = [sys.executable, str(Path(__file__).with_name("fake_server.py")), *map(str, arguments)]
    return f'[servers.{name}]\ncommand = {json.dumps(command)}\nextensions = [".fake"]\n'
