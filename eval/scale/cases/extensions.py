"""Much of what users bring: MCP tools, skills and memories, and hooks."""

import json
import os
import shlex
import sys

from eval.scale.run import Case, Run, Step, expect
from eval.scale.stores import RARE_WORD, fill_with_memories
from eval.speed.provision import CHECKOUT
from tests.rig.scripted_model import call

_RULES_FOR_A_HOOK = 10


def _mcp_server(tools: int) -> dict[str, str]:
    script, variables = CHECKOUT / "tests/rig/mcp_server.py", {"MANY": str(tools), "LOG": os.devnull}
    return {
        "mcp.json": json.dumps(
            {"mcpServers": {"odd": {"command": sys.executable, "args": [str(script)], "env": variables}}}
        ),
        "config.toml": 'permissions = [{tool = "mcp__odd", action = "allow"}]',
    }


def _many_tools(run: Run) -> None:
    last, size = f"report_{run.size - 1}", run.size * 1000
    whole = "x" * size if size < 30_000 else f"of {size:,} bytes"
    run.turn(
        [
            Step("The first `tool_search`, which starts the server", call("tool_search", query="does echo"), "__echo:"),
            Step("A later one", call("tool_search", query=f"does {last}"), f"__{last}:"),
            Step("A call", call(f"mcp__odd__{last}", year=2000), f'{last} {{"year": 2000}}'),
            Step("A call that returns 1 KB for each tool", call("mcp__odd__echo", size=size), whole),
        ]
    )


def _skills(count: int) -> dict[str, str]:
    text = "---\ndescription: Does job {0}. Use it when asked for that job.\n---\nSteps of job {0}.\n"
    return {f"skills/job-{n}/SKILL.md": text.format(n) for n in range(count)}


def _many_skills(run: Run) -> None:
    last = run.size - 1
    run.say("The first turn, which is told of both", f"What of the {RARE_WORD}?", "Noted.", "Noted.")
    for told in ("job-0", f"The {RARE_WORD} is"):
        expect("the first turn", told, run.model.requests[-1].raw.decode())
    run.say("A skill as a command", f"/job-{last}", "Followed.", "Followed.")
    expect("the skill", f"Steps of job {last}.", run.model.requests[-1].news)
    run.turn([Step("`skill`", call("skill", name="job-1"), "Steps of job 1.")])
    run.say("`/memories add`", "/memories add Tabs are eight wide", "Remembered:")


def _hooks(count: int) -> dict[str, str]:
    said = ({"hookSpecificOutput": {"additionalContext": f"Hook {n} ran."}} for n in range(count))
    hooks = [{"type": "command", "command": shlex.join(["echo", json.dumps(each)])} for each in said]
    rules = (f'{{tool = "bash", pattern = "job{n} *", action = "deny"}}' for n in range(count * _RULES_FOR_A_HOOK))
    return {
        "hooks.json": json.dumps({"hooks": {"PostToolUse": [{"hooks": hooks}]}}),
        "config.toml": f"permissions = [{', '.join(rules)}]",
    }


def _many_hooks(run: Run) -> None:
    ran, last_denied = f"Hook {run.size - 1} ran.", f"job{run.size * _RULES_FOR_A_HOOK - 1}"
    run.turn(
        [
            Step("", call("bash", command="touch -c absent"), ran),
            Step("`bash`", call("bash", command="touch -c still-absent"), ran),
            Step("`write`", call("write", file_path="made.txt", content="text\n"), ran),
            Step("A command that the last rule denies", call("bash", command=f"{last_denied} now"), f"{last_denied} *"),
        ]
    )


CASES = {
    "mcp": Case("MCP", "tools", (20, 200, 10_000), _many_tools, user_files=_mcp_server),
    "skills": Case(
        "Skills and memories", "of each", (10, 100, 1000), _many_skills, store=fill_with_memories, user_files=_skills
    ),
    "hooks": Case("Hooks, with ten rules for each", "hooks", (2, 20, 100), _many_hooks, user_files=_hooks),
}
