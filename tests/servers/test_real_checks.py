"""The check and the `lsp` tool, on each real language server."""

import re

import pytest

from tests.rig.samples import bash, edit
from tests.rig.scripted_model import call
from tests.rig.toolchains import TOOLCHAINS

# Far beyond the tests' own limit, so that a check which waits out its timeout fails the test.
PATIENT = "check_timeout = 1000\nserver_hang_timeout = 1000\n"


@pytest.fixture(params=TOOLCHAINS)
def family(request, project):
    project.configure(PATIENT)
    return TOOLCHAINS[request.param].set_up(project)


def statuses(requests):
    return [" ".join(re.findall(r'<check status="(\w+)">', request.news)) for request in requests]


def test_an_unopened_caller_is_checked(project, model, family, request):
    model.script(family.change_harmlessly(), family.break_the_caller(), family.mend(), "Done.")
    project.ask()
    assert statuses(model.requests[1:]) == ["clean", "errors", "clean"], [each.news for each in model.requests[1:]]
    line = next(n for n, text in enumerate(project.read(family.caller).splitlines(), 1) if f"{family.name}(" in text)
    assert re.search(rf"1 new error:\n{family.caller}:{line}:.* \[{request.node.callspec.id}\b", model.requests[2].news)
    assert "1 error fixed" in model.requests[3].news


@pytest.mark.parametrize("caller_is_open", [False, True])
async def test_an_edit_to_an_unsaved_buffer_is_checked_and_shown(project, model, family, launch, caller_is_open):
    editor = await launch("neovim")
    editor.open(family.library)
    if caller_is_open:
        editor.open(family.caller)
    model.script(family.break_the_caller(), "Done.", "It stays.")
    await editor.chat()
    assert f"1 new error:\n{family.caller}:" in model.requests[1].news
    assert project.read(family.library) == family.files[family.library]
    if not caller_is_open:
        editor.open(family.caller)
    await editor.problems(family.caller, lambda found: [item["severity"] for item in found].count(1) == 1)


def test_a_change_by_a_command_is_checked(project, model, family):
    old, new = (text.replace("[", r"\[") for text in family.parameter)
    look = call("lsp", operation="diagnostics")
    model.script(look, bash(f"sed -i 's/{old}/{new}/' {family.library}"), "Done.", "It stays.")
    project.ask("--mode", "yolo")
    assert f"1 new error:\n{family.caller}:" in model.requests[2].news


def test_symbols_are_followed_and_renamed_by_name(project, model, family, calls):
    def ask(operation, symbol=family.name, **more):
        return call("lsp", operation=operation, symbol=symbol, **more)

    looks = ["definition", "references", "hover", "workspace_symbols", "incoming_calls"]
    (renamed,) = calls(
        [*map(ask, looks), call("lsp", operation="document_symbols", file_path=family.library)],
        ask("rename", new_name="Amount"),
    )
    definition, references, hover, similar, callers, outline = model.requests[1].results
    declaration = next(line for line in family.files[family.library].splitlines() if f"{family.name}(" in line)
    use = next(line for line in family.files[family.caller].splitlines() if f"{family.name}(" in line)
    assert re.match(rf"{family.library}:\d+\n\d+\t{re.escape(declaration)}\n\d+\t", definition)
    assert re.search(rf"{family.caller}:\d+:{re.escape(use)}", references)
    assert family.name in hover.partition("\n")[2]
    assert declaration in similar
    assert declaration in outline
    assert re.search(rf"Called by:\npay \({family.caller}:\d+\)\n  {family.caller}:\d+:{re.escape(use)}", callers)
    assert renamed.count("Updated") == 2
    assert use.replace(f"{family.name}(", "Amount(") in project.read(family.caller)
    assert statuses(model.requests[2:]) == ["clean"]


def test_cargo_checks_once_the_project_is_trusted_and_runs_nothing_before(project, model):
    project.configure(PATIENT)
    family = TOOLCHAINS["rust-analyzer"].set_up(project)
    ran = project.home / "ran"
    project.write({"build.rs": f'fn main() {{ std::fs::write("{ran}", "").unwrap(); }}'})
    model.script(family.change_harmlessly(), "Done.")
    project.ask()
    assert "cargo check waits for the user's trust" in model.requests[1].news
    assert not ran.exists()

    assert "rust-analyzer: its build scripts" in project.run("trust", "--yes").stdout
    moved_twice = "let a = String::new(); drop(a); drop(a); cents"
    model.script(
        edit(family.library, "cents +", f"{moved_twice} +"), edit(family.library, moved_twice, "cents"), "Done."
    )
    project.ask()
    assert re.search(r"1 new error:\nsrc/prices.rs:2:.*use of moved value.*\[cargo E0382\]", model.requests[3].news)
    assert statuses(model.requests[4:]) == ["clean"]
    assert ran.exists()


def padding(suffix, text=""):
    """Enough files that dependents have to be chosen."""
    return {f"padding/p{number}{suffix}": text for number in range(30)}


@pytest.mark.parametrize(
    ("server", "files", "change", "broken"),
    [
        (
            "gopls",
            padding(".go", "package padding\n")
            | {
                "app/main.go": "package main\n\nfunc main() { help() }\n",
                "app/util.go": "package main\n\nfunc help() {}\n",
            },
            bash("rm app/util.go"),
            "app/main.go",
        ),
        (
            "typescript",
            padding(".ts", "export {};\n")
            | {
                "all.ts": 'export * from "./prices";\n',
                "far.ts": 'import { total } from "./all";\ntotal(1);\n',
                "checkout.ts": "",
            },
            bash("sed -i 's/cents: number/cents: string/' prices.ts"),
            "far.ts",
        ),
        (
            "typescript",
            {"loose.ts": "export function f(x) {}\n", "tsconfig.json": '{"compilerOptions": {"strict": false}}'},
            edit("tsconfig.json", "false", "true"),
            "loose.ts",
        ),
        ("gopls", {}, edit("go.mod", "module shop", "module store"), "checkout.go"),
        (
            "clangd",
            padding(".c", "int x;\n")
            | {
                "limits_.h": "#define LIMIT 3\n",
                "all.h": '#include "limits_.h"\n',
                "main.c": '#include "all.h"\nint y = LIMIT;\n',
            },
            edit("limits_.h", "LIMIT", "MOST"),
            "main.c",
        ),
    ],
    ids=[
        "a file of the same Go package removed",
        "a command, behind a barrel",
        "tsconfig.json",
        "go.mod",
        "a macro, behind another header",
    ],
)
def test_a_dependent_that_does_not_name_the_changed_file_is_checked(project, model, server, files, change, broken):
    project.configure(PATIENT)
    TOOLCHAINS[server].set_up(project)
    project.write(files)
    model.script(call("lsp", operation="diagnostics"), change, *["Done."] * 3)
    project.ask("--mode", "yolo")
    assert "clean" not in statuses(model.requests[2:3])
    assert re.search(rf"new errors?:\n{broken}:", "\n".join(request.news for request in model.requests[2:]))


def test_a_cargo_that_cannot_build_is_not_clean(project):
    TOOLCHAINS["rust-analyzer"].set_up(project)
    project.write({"Cargo.toml": project.read("Cargo.toml") + '[dependencies]\nabsent = { path = "absent" }\n'})
    project.run("trust", "--yes")
    finished = project.run("check")
    assert (finished.returncode, "not checked: rust-analyzer" in finished.stderr) == (2, True)


@pytest.mark.parametrize("server", ["typescript", "typescript-language-server"])
def test_a_rename_from_a_use_renames_the_declaration(project, calls, server):
    family = TOOLCHAINS[server].set_up(project)
    calls(call("lsp", operation="rename", symbol="total", file_path="checkout.ts", line=4, new_name="grand"))
    for name in (family.library, family.caller):
        assert project.read(name) == family.files[name].replace("total", "grand")


async def test_an_open_c_file_follows_its_header(project, launch):
    family = TOOLCHAINS["clangd"].set_up(project)
    editor = await launch("helix")
    editor.open(family.caller)
    await editor.problems(family.caller, lambda found: not found)
    editor.open(family.library)
    editor.type(family.library, *family.parameter)
    await editor.problems(family.caller)
    editor.close(family.library)
    await editor.problems(family.caller, lambda found: not found)
