import pytest

from lsp_agent.agent.prompt import SYSTEM_PROMPT


@pytest.fixture
def heard(project, model):
    """All that the model is told in one headless turn of one step, and all that the user is."""

    def run(*arguments, prompt="Go."):
        model.script("Done.")
        finished = project.run("-p", prompt, *arguments)
        assert finished.returncode == 0, finished.stderr
        return model.requests[-1].news.removeprefix(SYSTEM_PROMPT), finished.stderr

    return run
