"""The conditions that are compared. Each has the same programs on PATH."""

from typing import NamedTuple

from eval.speed.agents import Agent, LspAgent
from eval.suite.task import Task


class Arm(NamedTuple):
    name: str
    checks: bool = False
    checker: bool = False
    fan_out: bool = False

    def suits(self, agent: Agent) -> bool:
        return isinstance(agent, LspAgent) if self.fan_out else not self.checks or agent.reach is not None

    def seeks(self, task: Task) -> bool:
        return self.fan_out and task.kind == "exploration"

    def prompt(self, task: Task) -> str:
        if self.seeks(task):
            return f"/seek {task.prompt}"
        if self.fan_out:
            return f"{task.prompt}\n\nGive the parts that are independent to sub-agents."
        if self.checker:
            return (
                f"{task.prompt}\n\nAfter each change to the code, run `{task.language.checker}` and fix what it finds."
            )
        return task.prompt

    @property
    def arguments(self) -> list[str]:
        return ["--subagents"] if self.fan_out else []


ARMS = {
    arm.name: arm
    for arm in (
        Arm("checks", checks=True),
        Arm("no-checks"),
        Arm("checker", checker=True),
        Arm("fan-out", checks=True, fan_out=True),
    )
}
