"""Help with releases, and leave publishing to people."""

import re
from typing import Literal

from lsp_agent.plugins import Plugin, Prompt, RefusalError


def register(plugin: Plugin) -> None:
    @plugin.tool(harmless=True)
    def next_version(version: str, part: Literal["major", "minor", "patch"] = "patch") -> str:
        """Work out the version that follows MAJOR.MINOR.PATCH."""
        if not re.fullmatch(r"\d+\.\d+\.\d+", version):
            raise RefusalError(f"{version} is not MAJOR.MINOR.PATCH.")
        major, minor, patch = map(int, version.split("."))
        following = {"major": (major + 1, 0, 0), "minor": (major, minor + 1, 0), "patch": (major, minor, patch + 1)}
        return ".".join(map(str, following[part]))

    @plugin.command("notes")
    def notes(since: str) -> Prompt:
        """draft release notes for the commits since a tag"""
        return Prompt(f"Draft release notes for the commits since {since or 'the last tag'}.")

    @plugin.hook("PreToolUse", "Bash")
    def no_publishing(event: dict) -> None:
        if re.search(r"\b(npm|cargo|uv) publish\b", event["tool_input"]["command"]):
            raise RefusalError("Only a person publishes a release.")
