"""`/fix` meets the hooks and the check, as an edit of the model's does."""

import json

WAIT = "print(timedelta(1))\n"


def test_hooks_can_refuse_the_fixes_and_what_they_change_is_checked(project):
    def hook(event, command):
        hooks = {event: [{"matcher": "Edit", "hooks": [{"type": "command", "command": command}]}]}
        (project.home / "state/hooks.json").write_text(json.dumps({"hooks": hooks}))

    project.configure("")
    project.write({"my wait.py": WAIT})
    hook("PreToolUse", "! grep -q timedelta || { echo Frozen. >&2; exit 2; }")
    assert "Frozen" in project.ask(prompt='/fix @"my wait.py"')["error"]
    assert project.read("my wait.py") == WAIT

    hook("PostToolUse", "echo nonesuch >> my*")
    events = map(json.loads, project.run("-p", "/fix", "--output-format", "events").stdout.splitlines())
    (check,) = (event for event in events if event["type"] == "checked")
    assert (check["status"], "nonesuch" in check["text"]) == ("errors", True)
    assert project.read("my wait.py") == f"from datetime import timedelta\n{WAIT}nonesuch\n"
