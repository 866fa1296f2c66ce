"""`question`, `enter_plan_mode` and `exit_plan_mode`: the tools that put something to the user."""

from functools import partial
from typing import Annotated, Any

from msgspec import Meta

from lsp_agent.agent.tool import Arguments, Inquiry, Tool, ToolError
from lsp_agent.agent.turn import Turn
from lsp_agent.guard.gate import Guard, NotPermittedError, plan_file
from lsp_agent.guard.questions import Answer, Option, Question
from lsp_agent.workspace.files import Workspace

_NOBODY = "Nobody can be asked in this run."


class QuestionArguments(Arguments, frozen=True):
    question: Annotated[str, Meta(min_length=1)]
    choices: Annotated[tuple[str, ...], Meta(max_length=8, description="The user can add their own words")] = ()

    @property
    def subject(self) -> str:
        return self.question


class PlanArguments(Arguments, frozen=True):
    reason: str = ""


async def _question(arguments: QuestionArguments, turn: Turn) -> Inquiry:
    options = tuple(Option(str(number), label) for number, label in enumerate(arguments.choices, 1))
    question = Question("question", arguments.question, options)

    def result(answer: Answer | None) -> str:
        if answer is None:
            return f"{_NOBODY} Decide for yourself, and say what you assumed."
        said = question.in_words(answer)
        return f"The user answers: {said}" if said else "The user chose not to answer."

    return Inquiry(question, result)


def consulting_tools(guard: Guard, workspace: Workspace) -> list[Tool[Any]]:
    async def enter_plan_mode(arguments: PlanArguments, turn: Turn) -> Inquiry:
        if guard.mode == "plan":
            raise ToolError("This is plan mode already.")

        def result(answer: Answer | None) -> str:
            if answer and answer.choice == "allow":
                guard.mode = "plan"
                return "The user agrees."
            return f"The user wants you to go on without a plan. {answer.feedback}".strip() if answer else _NOBODY

        options = Option("allow", "Plan first"), Option("reject", "Go on without a plan")
        return Inquiry(Question("question", "Switch to plan mode?", options, arguments.reason), result)

    async def exit_plan_mode(arguments: Arguments, turn: Turn) -> Inquiry:
        if guard.mode != "plan":
            raise ToolError("This is not plan mode.")
        path, mode = plan_file(turn.session.id), guard.mode_before_plan
        if not (plan := workspace.read_or_empty(path).plain.strip()):
            raise ToolError(f"Write the plan to {path} first.")

        def result(answer: Answer | None) -> str:
            if answer and answer.choice in (option.id for option in options if option.id != "reject"):
                guard.mode = "auto" if answer.choice == "allowEdits" else mode
                # The user may have edited the file while they were being asked.
                now = workspace.read_or_empty(path).plain.strip()
                return "The user approves. Carry the plan out" + ("." if now == plan else f", as amended:\n{now}")
            refusal = f"The user does not approve the plan. {answer.feedback}".strip() if answer else _NOBODY
            raise NotPermittedError("exit_plan_mode", f"{refusal} This is still plan mode.")

        options = [Option("allow", f"Approve, and go on in {mode} mode"), Option("reject", "Keep planning")]
        if mode == "agent":
            options.append(Option("allowEdits", "Approve, and go on in auto mode"))
        return Inquiry(Question("plan", "Approve this plan?", tuple(options), detail=plan, paths=(path,)), result)

    tool = partial(Tool, effect="inquiry")
    return [
        tool("question", "Ask the user something that only they can decide.", QuestionArguments, _question),
        tool("enter_plan_mode", "Ask to plan before changing anything.", PlanArguments, enter_plan_mode),
        tool("exit_plan_mode", "Ask the user to approve the plan in the plan file.", Arguments, exit_plan_mode),
    ]
