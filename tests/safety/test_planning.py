"""Plan mode, and the model's own questions."""

import re

import pytest

from tests.rig.samples import bash
from tests.rig.scripted_model import call

CHANGE = call("write", file_path="a", content="x\n")


def write_the_plan(request):
    (path,) = re.findall(r"write a plan to (\S+),", request.news)
    return call("write", file_path=path, content="1. Write a.\n")


async def test_a_plan_is_asked_for_written_approved_and_carried_out_on_one_prefix(project, model, asking):
    editor = await asking("allow", {"answer": "reject", "feedback": "Say why."}, "allowEdits")
    leave = call("exit_plan_mode")
    model.script(call("enter_plan_mode", reason="It is large."), write_the_plan, [CHANGE, bash("touch a"), bash("ls")])
    model.script([leave, CHANGE], leave, CHANGE, "Done.")
    await editor.chat()
    *_, tried, refused, approved, done = model.requests
    assert [result[:24] for result in tried.results] == [*["Error: Denied: plan mode"] * 2, "(no output)"]
    assert refused.results[0] == "Error: The user does not approve the plan. Say why. This is still plan mode."
    assert refused.results[1].startswith("Error: Denied")
    assert approved.news.startswith("The user approves. Carry the plan out.\n<context>\nMode: auto")
    assert done.results == ["Created a (+1)."]
    assert [(each["kind"], each["reason"] or each["detail"]) for each in editor.all("agent/ask")] == [
        ("question", "It is large."),
        *[("plan", "1. Write a.")] * 2,
    ]
    assert all(request.extends_previous for request in model.requests)


async def test_the_user_can_amend_the_plan_while_they_are_asked(project, model, launch):
    editor = await launch(options={"mode": "plan"})

    def amend(params):
        editor.open("plan", "1. Write b.\n", uri=params["uris"][0])
        return {"answer": "allow"}

    editor.answers["agent/ask"] = amend
    model.script(write_the_plan, call("exit_plan_mode"), "Done.")
    await editor.chat()
    assert model.requests[2].results == ["The user approves. Carry the plan out, as amended:\n1. Write b."]
    assert (await editor.request("agent/status"))["mode"] == "agent"


def test_with_nobody_to_approve_a_plan_nothing_is_changed(project, model):
    model.script(
        lambda request: [call("exit_plan_mode"), write_the_plan(request), call("exit_plan_mode"), CHANGE], "Done."
    )
    assert project.ask("--mode", "plan")["code"] == 3
    early, _, unapproved, _ = model.requests[1].results
    assert early.startswith("Error: Write the plan to ")
    assert unapproved.startswith("Error: Nobody can be asked in this run.")
    assert not (project / "a").exists()


async def test_a_question_has_choices_and_takes_the_users_own_words(model, asking):
    editor = await asking("2", {"answer": "1", "feedback": "For now."}, {"answer": "reject", "feedback": "Neither."})
    model.script([call("question", question="Which?", choices=["SQLite", "Postgres"])] * 4, "Done.")
    assert (await editor.chat())["denied"] == []
    assert [option["label"] for option in editor.all("agent/ask")[0]["options"]] == ["SQLite", "Postgres"]
    assert model.requests[1].results == [
        *(f"The user answers: {said}" for said in ("Postgres", "SQLite. For now.", "Neither.")),
        "The user chose not to answer.",
    ]


@pytest.mark.parametrize("choices", [["SQLite", "Postgres"], []])
async def test_a_question_is_answered_by_command_in_an_editor_without_dialogs(model, launch, choices):
    editor = await launch(extended=False)
    model.script(call("question", question="Which?", choices=choices), "Done.")
    await editor.command("chat", "Go.")
    await editor.until("window/showMessage", lambda params: "Which?" in params["message"])
    await editor.command("answer", "2" if choices else "Postgres")
    await editor.until("window/showMessage", lambda params: params["message"] == "Done.")
    assert model.requests[1].results == ["The user answers: Postgres"]


def test_with_nobody_to_ask_the_model_decides(calls):
    assert calls(call("question", question="Which?")) == [
        "Nobody can be asked in this run. Decide for yourself, and say what you assumed."
    ]
