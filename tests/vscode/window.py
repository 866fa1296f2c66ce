"""A VS Code window, as its user sees and works it."""

import contextlib
import re

from playwright.sync_api import TimeoutError as PlaywrightTimeoutError
from playwright.sync_api import expect


class Window:
    def __init__(self, page, root):
        self.page, self.keys, self._root = page, page.keyboard, root
        self.chat = page.frame_locator("iframe.webview").frame_locator("#active-frame")
        self.box = self.chat.get_by_label("Message", exact=True)
        self.log = self.chat.get_by_role("log")
        self.question = self.chat.get_by_role("alertdialog")
        self.setup = self.chat.locator(".setup")
        self.editor = page.locator(".editor-instance > .monaco-editor")
        self.status_bar = page.locator(".part.statusbar")
        self.toasts = page.locator(".notifications-toasts")
        self.picker = page.locator(".quick-input-widget")

    def pick(self, label, typed=None, timeout=None):
        self.picker.locator("input[type=text]").fill(typed or label)
        self.picker.locator(".monaco-list-row .label-name").get_by_text(label, exact=True).first.click(timeout=timeout)

    def open(self, name):
        """The picker closes if anything else takes focus, such as a pick that has only just been made."""
        for _ in range(4):
            with contextlib.suppress(PlaywrightTimeoutError):
                self.page.locator(".command-center-center").click(timeout=7000)
                # By its whole path, as the list of the project's files lags behind the disk.
                self.pick((self._root / name).name, str(self._root / name), timeout=7000)
                break
            self.keys.press("Escape")
        expect(self.editor).to_have_attribute("data-uri", re.compile(f"/{re.escape(name)}$"))
        self.expect_focus_in_editor()

    def select(self, first, count):
        """Whole lines, counted from 1."""
        for key in ["Control+Home", *["ArrowDown"] * (first - 1), *["Shift+ArrowDown"] * (count - 1), "Shift+End"]:
            self.keys.press(key)

    def code_action(self, title):
        self.editor.locator(".lightBulbWidget").click()
        row = self.page.locator(".action-widget .monaco-list-row", has_text=title).first
        # A layer keeps the mouse from the menu until it has moved.
        row.hover(force=True)
        self.page.mouse.move(row.bounding_box()["x"] + 30, row.bounding_box()["y"] + 8)
        row.click()

    def say(self, text):
        self.box.fill(text)
        self.box.press("Enter")

    def prompt(self, text):
        """Type into the box that has opened in the editor. It must have the focus by itself."""
        expect(self.page.locator(".review-widget .monaco-editor.focused")).to_be_visible()
        self.keys.insert_text(text)
        self.keys.press("Enter")
        expect(self.page.locator(".review-widget")).to_have_count(0)

    def button(self, name):
        return self.chat.get_by_role("button", name=name, exact=True)

    def lens(self, title):
        return self.editor.locator(".codelens-decoration a").filter(has_text=re.compile(f"^\\s*{title}$"), visible=True)

    def expect_turns(self, count):
        expect(self.log.locator(".ending")).to_have_count(count)

    def expect_focus_in_editor(self):
        expect(self.editor).to_have_class(re.compile(r"\bfocused\b"))

    def expect_text(self, text):
        self.page.wait_for_function(
            """wanted => [...document.querySelectorAll('.editor-instance > .monaco-editor .view-line')]
                .sort((a, b) => a.offsetTop - b.offsetTop)
                .map(line => line.textContent.replaceAll('\\u00a0', ' ').trimEnd()).join('\\n') === wanted""",
            arg=text,
        )

    def expect_label(self, text):
        """Text that an extension has drawn beside the code. It exists only as a style."""
        self.page.wait_for_function(
            """wanted => [...document.querySelectorAll('.view-line span')]
                .some(span => getComputedStyle(span, '::after').content.includes(wanted))""",
            arg=text,
        )
