"""What an agent or a handler wrote, as one line of words, or as HTML that loads and runs nothing.

The parser keeps HTML as text, and images as links.
"""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import groupby
from typing import TYPE_CHECKING

from markupsafe import Markup, escape

from wakeful.catalog.channels.markdown import rendering
from wakeful.catalog.channels.markdown.parsing import markup_of, parser
from wakeful.control.pages.rendering import readable

if TYPE_CHECKING:
    from markdown_it.token import Token

# Each `<` and `"` of the text is escaped by now, so these match only the renderer's own tags.
_ADJUSTMENTS = (
    (r' style="text-align:(\w+)"', r' class="\1"'),  # the policy allows no inline style
    (r"<(p|ul|ol|h\d|blockquote|table)\b", r'<\1 dir="auto"'),
    (r"<a ", '<a target="_blank" rel="noreferrer" '),
)
# A bare address, without the punctuation of the sentence around it. It has no character that `readable` spells out.
_IN_URL = r"[\w!#-'*-/:;=?@~]"
_URL = re.compile(rf"\b(https?://(?:{_IN_URL}|\({_IN_URL}*+\))+(?<![.,:;!?'*]))")


class _Words(rendering.Markup):
    def link(self, label: str, url: str) -> str:
        return label or url

    def quote(self, rendered: str) -> str:
        return rendered


@lru_cache(maxsize=200)  # an open page is drawn again every few seconds
def as_line(text: str) -> str:
    """For a preview. It is text, which a template escapes."""
    lines = _Words().render(text).split("\n")
    return " ".join(word for line in lines if line.strip("-─ ") for word in line.split()) or text


@lru_cache(maxsize=200)
def as_html(text: str) -> Markup:
    if tokens := markup_of(text):
        for block in tokens:
            _restore_marks(block.children or [])
            block.children = [*_with_links(block.children or [])]
        html = parser().renderer.render(tokens, parser().options, {})
    else:
        html = f'<p class="verbatim">{_linked(text)}</p>'
    for pattern, replacement in _ADJUSTMENTS:
        html = re.sub(pattern, replacement, html)
    return Markup(readable(html))  # last, since an entity may stand for a character that hides others


def _restore_marks(spans: list["Token"]) -> None:
    """Emphasis that nobody meant gets its marks back, as it does in a channel."""
    spans[:] = [each for each in spans if each.type != "text" or each.content]
    texts = ["", *(each.content if each.type == "text" else "" for each in spans), ""]
    opened: list[int] = []
    for at, span in enumerate(spans):
        if span.nesting > 0:
            opened.append(at)
        elif span.nesting < 0 and rendering.is_accident(span.markup, texts[start := opened.pop()], texts[at + 2]):
            for mark in (spans[start], span):
                mark.type, mark.content = "text", mark.markup


def _with_links(spans: list["Token"]) -> Iterator["Token"]:
    """Bare addresses become links. Neighbouring texts are joined first, since restored marks may be part of one."""
    in_link = 0
    for is_text, group in groupby(spans, lambda span: span.type == "text"):
        run = list(group)
        in_link += sum(span.nesting for span in run if span.tag == "a")
        if is_text and not in_link:
            run = [run[0].copy(type="html_inline", content=_linked("".join(span.content for span in run)))]
        yield from run


def _linked(text: str) -> str:
    pieces = map(escape, _URL.split(text))
    return "".join(f'<a href="{piece}">{piece}</a>' if at % 2 else piece for at, piece in enumerate(pieces))
