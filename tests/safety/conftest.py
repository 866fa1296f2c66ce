import json

import pytest


@pytest.fixture
def asking(launch):
    """An editor whose user gives these answers in order. An answer is an option's id, or a whole reply."""

    async def start(*answers, mode="agent", **options):
        editor, waiting = await launch(options={"mode": mode, **options}), list(answers)

        def answer(params):
            reply = waiting.pop(0) if waiting else "reject"
            return {"answer": reply} if isinstance(reply, str) else reply

        editor.answers["agent/ask"] = answer
        return editor

    return start


@pytest.fixture
def write_json(project):
    """A name is in the project, or with `~/` in the home folder."""

    def write(name, values):
        path = project.home / name[2:] if name.startswith("~/") else project / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(values))

    return write
