"""The one reading of Markdown that all channels share."""

import re
from collections.abc import Sequence
from functools import cache
from html import escape
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.rules_inline import StateInline
    from markdown_it.token import Token

_DEEPEST = 20  # the parser drops blocks that are nested deeper
# Up to where a link's address begins. Brackets within a label are escaped, in code, or in pairs, as an image's are.
_LABEL = re.compile(r"!?\[(?:\\.|`[^`]{1,200}+`|\[[^\[\]]*+\]|[^\[\]]){0,2000}+\]\(")
_BRACKET = re.compile(r"!?\[")
_BOLD = re.compile(r"\*\*([^\s*`\[][^*`\[\n]{0,300}+)(?<![\s\\])\*\*(?!\*)")
_CJK = "[\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af]"  # slow to compile, so that waits for its first use
_PLAIN = {"paragraph_open", "paragraph_close", "inline", "text", "softbreak", "code_block"}


@cache
def parser(*, inline: bool = True) -> "MarkdownIt":
    """HTML is text, and a line break is kept. Link definitions are text too: `[INFO]: started` would vanish as one."""
    from markdown_it import MarkdownIt  # ingress loads the channels, and sends nothing

    options = {"html": False, "breaks": True, "maxNesting": _DEEPEST}
    markdown = MarkdownIt("commonmark", options).enable(["table", "strikethrough"]).disable("reference")
    markdown.inline.ruler.before("link", "stray_bracket", _stray_bracket)
    markdown.inline.ruler.before("emphasis", "unspaced_bold", _unspaced_bold)
    markdown.add_render_rule("image", _image_as_link)
    return markdown if inline else markdown.disable("inline")


def _stray_bracket(state: "StateInline", silent: bool) -> bool:
    """A bracket that opens no label is text. The parser would search the rest of the paragraph for each, many times."""
    bracket = _BRACKET.match(state.src, state.pos, state.posMax)
    if not bracket or _LABEL.match(state.src, state.pos, state.posMax):
        return False
    if not silent:
        state.pending += bracket[0]
    state.pos = bracket.end()
    return True


def _unspaced_bold(state: "StateInline", silent: bool) -> bool:
    """CommonMark wants a space beside bold that ends in punctuation. Chinese, Japanese and Korean put none there."""
    source, start = state.src, state.pos
    bold = None if silent else _BOLD.match(source, start, state.posMax)
    if not bold or not re.search(_CJK, source[start - 1 : start] + source[bold.end() : bold.end() + 1]):
        return False
    if source.count("**", 0, start) % 2:  # these marks close something
        return False
    end = state.posMax
    state.pos, state.posMax = bold.span(1)
    state.push("strong_open", "strong", 1).markup = "**"
    state.md.inline.tokenize(state)
    state.push("strong_close", "strong", -1).markup = "**"
    state.pos, state.posMax = bold.end(), end
    return True


def _image_as_link(renderer: object, tokens: Sequence["Token"], index: int, *settings: object) -> str:
    """In HTML. A mail reader would fetch an image unasked, from an address that a model may have been led to write."""
    url = str(tokens[index].attrs["src"])
    return f'<a href="{escape(url)}">{escape(tokens[index].content or url)}</a>'


def blocks_of(text: str) -> list["Token"]:
    """Without what is inside them, which takes most of the time."""
    return parser(inline=False).parse(text)


def markup_of(text: str) -> list["Token"]:
    """Empty if the text is to be sent as it is: it has no markup, or is nested too deeply to be read whole."""
    blocks = parser().parse(text)
    tokens = [each for block in blocks for each in (block, *(block.children or ()))]
    plain = all(each.type in _PLAIN for each in tokens)
    return [] if plain or any(each.level >= _DEEPEST - 1 for each in tokens) else blocks


def fenced(code: str, language: str = "") -> str:
    """Chat services end a block at any three backticks, so zero-width spaces part those of the code."""
    code = re.sub("`{3,}", lambda run: "\u200b".join(run[0]), code)
    return f"```{language}\n{code}\n```"
