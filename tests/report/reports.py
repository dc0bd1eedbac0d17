"""Reports as their readers see them."""

import io
from html.parser import HTMLParser

from rich.console import Console


def printed(renderable, width=100):
    console = Console(file=io.StringIO(), width=width, color_system=None)
    console.print(renderable)
    return console.file.getvalue()


class Parsed(HTMLParser):
    def __init__(self, page):
        super().__init__()
        self.structure, self.texts = [], []
        self.feed(page)
        self.text = " ".join(" ".join(self.texts).split())

    def handle_starttag(self, tag, attributes):
        self.structure.append((tag, [name for name, _ in attributes]))

    def handle_data(self, data):
        if self.lasttag not in ("style", "script"):
            self.texts.append(data)
