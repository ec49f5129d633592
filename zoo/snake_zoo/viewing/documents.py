"""What the verbs return: it prints as text, shows itself in a notebook, and saves as a page."""

import base64
import json
import os
import textwrap
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from snake_env.errors import InputError
from snake_zoo.viewing.formats import WIDTH, Rows, printable, text_table

Destination = str | os.PathLike[str]


@dataclass(frozen=True)
class Heading:
    text: str

    def __str__(self) -> str:
        return f"{textwrap.fill(self.text, WIDTH)}\n{'=' * min(len(self.text), WIDTH)}"


@dataclass(frozen=True)
class Note:
    text: str

    def __str__(self) -> str:
        return textwrap.fill(self.text, WIDTH, break_long_words=False, break_on_hyphens=False)


@dataclass(frozen=True)
class Failure:
    text: str

    def __str__(self) -> str:
        headline, *trace = self.text.split("\n")
        return "\n".join([str(Note(headline)), *trace])


@dataclass(frozen=True)
class Table:
    title: str
    rows: Rows
    folded: bool = False  # on a page, until it is clicked

    def __str__(self) -> str:
        return f"{Note(self.title)}\n{text_table(self.rows)}"


@dataclass(frozen=True)
class Fields:
    by_name: Mapping[str, str]

    def __str__(self) -> str:
        return "\n".join(f"{name:15}{text}" for name, text in self.by_name.items())


@dataclass(frozen=True)
class Pictures:
    title: str
    by_caption: Mapping[str, bytes]  # PNG or GIF files


Block = Heading | Note | Failure | Table | Fields | Pictures


class Document(ABC):
    title: str

    @abstractmethod
    def blocks(self, page: bool) -> Iterator[Block]:
        """The content for a page, or for a terminal, which takes no pictures."""

    @abstractmethod
    def to_json(self) -> Any:
        """The numbers, as plain lists and dicts."""

    def save(self, path: Destination) -> Path:
        """Write the kind of file that the name ends in."""
        path, formats = Path(path).expanduser(), self._formats()
        if path.suffix.lower() not in formats:
            raise InputError(f"the name must end in {' or '.join(formats)}, unlike {path}")
        content = formats[path.suffix.lower()]()
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def __repr__(self) -> str:
        return printable("\n\n".join(map(str, self.blocks(page=False))))

    def _repr_html_(self) -> str:
        return self._html(whole=False)

    def _formats(self) -> dict[str, Callable[[], str | bytes]]:
        return {
            ".html": lambda: self._html(whole=True),
            ".json": lambda: json.dumps(self.to_json(), indent=2),
        }

    def _html(self, whole: bool) -> str:
        import jinja2

        pages = jinja2.Environment(
            loader=jinja2.FileSystemLoader(Path(__file__).parent), autoescape=True, trim_blocks=True
        )
        pages.filters["data_url"] = _data_url
        blocks = [(type(block).__name__, block) for block in self.blocks(page=True)]
        template = pages.get_template("page.html.jinja")
        return template.render(title=self.title, blocks=blocks, whole=whole)


def _data_url(picture: bytes) -> str:
    kind = "gif" if picture.startswith(b"GIF") else "png"
    return f"data:image/{kind};base64,{base64.b64encode(picture).decode()}"
