from tests.rig.project import real_program
from tests.rig.scripted_model import call


def test_what_changes_after_the_look_ahead_is_still_hidden_and_undone(project, model):
    real_program("bwrap")
    project.write({f"many/{number // 100}/{number}.txt": "old\n" for number in range(5000)})

    def meddle(request):
        project.write({"many/7/.env": "TOKEN=hunter2hunter2\n", "many/0/0.txt": "the user's\n"})
        return call("bash", command="find many -name '.e*' -exec cat {} +; echo new | tee many/0/0.txt many/0/made")

    model.script(call("lsp", operation="workspace_symbols", symbol="x"), call("grep", pattern="^old"), meddle, "Done.")
    assert project.ask()["changed_files"] == ["many/0/0.txt", "many/0/made"]
    assert "many/0/0.txt:1:old" in model.requests[2].news
    assert "hunter2" not in model.requests[3].news
    assert project.run("undo").returncode == 0
    assert (project.read("many/0/0.txt"), (project / "many/0/made").exists()) == ("the user's\n", False)
