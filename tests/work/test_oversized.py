"""What is past a library's or the system's limit is refused in plain words."""

from tests.rig.samples import bash
from tests.rig.scripted_model import call


def test_commands_patterns_values_and_files(project, unchecked, calls):
    with (project / "image.bin").open("wb") as file:
        file.truncate(33 << 20)
    attempts = {
        "too long for the system": bash(f"echo {'x' * 150_000}"),
        "over 1,000 patterns": call("glob", pattern="{1..5000}.txt"),
        "nests too deeply to show": call("repl", code="a = []\nfor _ in range(5000): a = [a]\na"),
        "is binary": call("read", file_path="image.bin"),
    }
    for expected, result in zip(attempts, calls([*attempts.values()]), strict=True):
        assert expected in result
