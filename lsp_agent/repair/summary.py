"""What a sweep fixed by which tier, what it left and why, and the cost, in words."""

from collections.abc import Iterator, Sequence

from lsp_agent.language.diagnostics import Diagnostic
from lsp_agent.models.messages import describe_usage
from lsp_agent.repair.sweep import Sweep
from lsp_agent.text.phrases import count, list_names

_LEFT_LISTED = 40


def findings(sweep: Sweep) -> Iterator[str]:
    def place(errors: Sequence[Diagnostic]) -> str:
        more = f" and {len(errors) - 1} more" if errors[1:] else ""
        return f"{sweep.workspace.name(errors[0].path)}:{errors[0].position.line + 1}{more}"

    left = [each for outcome in sweep.outcomes for each in outcome.left]
    yield from (f"skipped: {reason}" for reason in sweep.skipped)
    for fix in (fix for outcome in sweep.outcomes for fix in outcome.fixes):
        revived = list_names([place([error]) for error in fix.revived])
        aside = revived and f"\n    old errors show again at {revived}"
        yield f"fixed by the {fix.tier}: {place(fix.errors)}: {fix.title}{aside}"
    yield from (f"left: {place(errors)}: {errors[0].message}\n    {why}" for errors, why, *_ in left[:_LEFT_LISTED])
    if left[_LEFT_LISTED:]:
        yield f"...and {len(left) - _LEFT_LISTED} more. `lsp-agent fix --diff --output-format json` has all."
    yield from (f"not checked: {reason}" for reason in sweep.unavailable)


def totals(sweep: Sweep, *, written: bool) -> Iterator[str]:
    fixes = [fix for outcome in sweep.outcomes for fix in outcome.fixes]
    left = [each for outcome in sweep.outcomes for each in outcome.left]
    by_server, by_model = (sum(len(fix.errors) for fix in fixes if fix.tier == tier) for tier in ("server", "model"))
    if fixes or left:
        done = f"{'Fixed' if written else 'Would fix'} {count(by_server + by_model, 'error')}"
        remaining = sum(len(each.errors) for each in left)
        yield f"{done}: {by_server} by the language servers and {by_model} by the model. {remaining} left."
    elif not sweep.unavailable:
        yield "No errors."
    if sweep.budget.requests:
        yield f"{count(sweep.budget.requests, 'model request')}: {describe_usage(sweep.budget.usage)}."
    if sweep.no_model and (open_to_model := sum(len(each.errors) for each in left if each.wants_model)):
        yield f"A model would try {open_to_model} of those, verified the same way. {sweep.no_model}"
