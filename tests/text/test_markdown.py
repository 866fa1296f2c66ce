import pytest
from markdown_it import MarkdownIt

from lsp_agent.text.markdown import closed, code, fenced, quoted


@pytest.mark.parametrize("wrap", [code, closed, fenced, quoted])
@pytest.mark.parametrize(
    "text",
    [
        "```py\nunfinished",
        "```inline``` code",
        "1. A step\n   ```sh\n   unfinished",
        "````\n```\n",
        "```\n    ```",
        "Done.\n\n## Waiting for you\n\n# Your message",
        "progress\r## You",
    ],
)
def test_text_neither_swallows_the_pages_headings_nor_adds_to_them(wrap, text):
    tokens = MarkdownIt().parse(f"## Before\n\n{wrap(text)}\n\n## After\n")
    ours = [
        place for place, each in enumerate(tokens) if each.tag in ("h1", "h2") and (each.nesting, each.level) == (1, 0)
    ]
    assert [tokens[place + 1].content for place in ours] == ["Before", "After"]


def test_code_is_left_as_it_is():
    assert closed("## Use\n```sh\n# a comment\n```") == "### Use\n```sh\n# a comment\n```"
