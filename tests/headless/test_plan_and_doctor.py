"""`/plan` and `/doctor`."""

import re

from tests.rig.scripted_model import call


async def test_plan_switches_and_sends_and_alone_shows_the_plan(project, model, editor):
    def write_the_plan(request):
        assert "Split the parser." in request.news
        return call("write", file_path=re.findall(r"write a plan to (\S+),", request.news)[0], content="1. Split.\n")

    assert (await editor.chat("/plan"))["text"] == "Mode: plan. There is no plan yet."
    await editor.chat("/mode yolo")
    model.script(write_the_plan, "Planned.")
    planned = await editor.chat("/plan Split the parser.")
    assert planned["text"] == "Planned."
    await editor.chat("/mode auto")
    shown = await editor.chat("/plan", sessionId=planned["sessionId"])
    assert re.fullmatch(r"1\. Split\.\n\nThe plan is in \S+\. Mode: auto", shown["text"])


def test_doctor_gives_the_report_of_the_command_line(project):
    project.configure('mode = "plan"\n[servers.ty]\nenabled = false\n[servers.ruff]\nenabled = false')
    assert project.ask(prompt="/doctor")["text"] == project.run("doctor").stdout.strip()
