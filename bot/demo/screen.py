"""What the demo shows. Text from the forge or a command is printed as text, never as markup."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.markdown import Markdown
from rich.panel import Panel
from rich.text import Text

_WIDTH = 100
_INNERMOST_FOLD = re.compile(
    r"<details>\s*<summary>([^\n]*?)</summary>(?:(?!<details>).)*?</details>", re.DOTALL
)


class Screen:
    def __init__(self) -> None:
        self._console = Console(highlight=False, markup=False, emoji=False)

    def heading(self, text: str) -> None:
        self.say()
        self.say(text, "bold")

    def say(self, text: str = "", style: str = "") -> None:
        self._console.print(Text(text, style), soft_wrap=True)

    @contextmanager
    def step(self, text: str) -> Iterator[None]:
        """A spinner while the block runs, then a line that says whether it went as it should."""
        try:
            with self._console.status(Text(text)):
                yield
        except Exception:
            self._mark("FAILED", "bold red", text)
            raise
        self._mark("ok", "green", text)

    def quote(self, text: str) -> None:
        self.say(f"       {text}", "dim")

    def comment(self, title: str, body: str) -> None:
        """A comment as the forge first shows it, with its folds closed."""
        while _INNERMOST_FOLD.search(body):
            body = _INNERMOST_FOLD.sub(r"\n> \1 (folded)\n", body)
        panel = Panel(Markdown(body), title=Text(title), title_align="left", border_style="blue")
        self._console.print(panel, width=min(self._console.width, _WIDTH))

    def _mark(self, mark: str, style: str, text: str) -> None:
        self._console.print(Text.assemble("  ", (mark, style), f" {text}"), soft_wrap=True)
