"""`lsp-agent tasks`, as a script would use it."""

import contextlib
import json
import sqlite3
import subprocess

from tests.rig.project import real_program


class Desk:
    def __init__(self, project):
        self.project = project

    def __call__(self, *arguments, code=0):
        finished = self.project.run("tasks", *arguments, "--json")
        assert finished.returncode == code, (finished.stdout, finished.stderr)
        return json.loads(finished.stdout) if finished.stdout else None

    def refusal(self, *arguments):
        finished = self.project.run("tasks", *arguments)
        assert finished.returncode == 2, finished
        return finished.stderr

    def add(self, gate, *options, goal="Do it."):
        return self("add", goal, "--gate", gate, *options)["id"]

    def timeline(self, task, kind=None):
        return [entry for entry in self("show", task)["timeline"] if kind in (None, entry["type"])]

    def stored(self, query, *values):
        with contextlib.closing(sqlite3.connect(self.project.home / "state" / "sessions.db")) as database, database:
            return database.execute(query, values).fetchall()

    def commit(self, files):
        self.project.write(files)
        (self.project.home / ".gitconfig").write_text("[user]\nname = Test\nemail = test@example.com\n")
        for command in (("init", "-q"), ("add", "-A"), ("commit", "-qm", "Start")):
            self.git(*command)

    def git(self, *arguments, cwd=None):
        command, environment = [real_program("git"), *arguments], self.project.environment
        return subprocess.check_output(command, cwd=cwd or self.project.root, env=environment, text=True).strip()


def kinds(timeline):
    return [entry["type"] for entry in timeline]
