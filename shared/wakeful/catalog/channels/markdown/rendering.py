"""Markdown in another markup. `Markup` writes plain text, and a service's subclass overrides what it can show."""

import re
from typing import TYPE_CHECKING, ClassVar

from wakeful.catalog.channels.markdown.parsing import markup_of

if TYPE_CHECKING:
    from markdown_it.tree import SyntaxTreeNode

_LINKABLE = ("http://", "https://", "mailto:")  # in Slack, a link to `!channel` would notify everyone
_WIDEST_PADDING = 40  # so that one long cell does not widen every row


class Markup:
    marks: ClassVar[dict[str, tuple[str, str]]] = {}  # around `strong`, `em`, `s` and `code`
    gap: ClassVar[str] = ""  # between a mark and a letter that touches it from outside

    def escape(self, text: str) -> str:
        return text

    def link(self, label: str, url: str) -> str:
        """The label is rendered, and the URL is not yet escaped."""
        return label if self.escape(url) in (label, f"mailto:{label}") else f"{label} ({self.escape(url)})".lstrip()

    def code_block(self, code: str, language: str) -> str:
        return self.escape(code)

    def quote(self, rendered: str) -> str:
        return "\n".join(self.escape("> ") + line for line in rendered.split("\n"))

    def render(self, text: str) -> str:
        rendered = self._blocks(tree_of(text))
        return rendered if rendered.strip() else self.escape(text)  # it has no markup, or nothing else

    def _blocks(self, parent: "SyntaxTreeNode") -> str:
        """Blocks that touch in the source touch here too."""
        rendered: list[str] = []
        end = None
        for node in parent.children:
            first, last = node.map or (0, 0)
            rendered += [self._block(node)] if first == end or not rendered else ["", self._block(node)]
            end = None if node.type.endswith("_list") else last  # a list's lines include the blank ones after it
        return "\n".join(rendered)

    def _block(self, node: "SyntaxTreeNode") -> str:
        match node.type:
            case "heading":
                return self._styled("strong", self.inline(node, frozenset({"strong"})))
            case "fence" | "code_block":
                return self.code_block(node.content.removesuffix("\n"), "".join(node.info.split()[:1]))
            case "table":
                return self.code_block(aligned(node), "")
            case "blockquote":
                return self.quote(self._blocks(node))
            case "bullet_list" | "ordered_list":
                return "\n".join(self._item(item, node, index) for index, item in enumerate(node.children))
            case "hr":
                return "───"
        return self.inline(node)

    def _item(self, item: "SyntaxTreeNode", within: "SyntaxTreeNode", index: int) -> str:
        """A number stays as written, unless all are the same, as in a list that leaves the counting to Markdown."""
        bullet = "•"
        if within.type == "ordered_list":
            counted = within.children[0].info == within.children[-1].info
            bullet = f"{int(item.info) + index if counted else item.info}{item.markup}"
        rendered = bullet
        for position, node in enumerate(item.children):
            block = self._block(node)
            if node.type in ("fence", "code_block", "table", "blockquote"):  # indentation would change or break these
                rendered += f"\n{block}"
            else:
                rendered += ("\n    " if position else " ") + block.replace("\n", "\n    ")
        return rendered

    def inline(self, parent: "SyntaxTreeNode", styles: frozenset[str] = frozenset()) -> str:
        texts = ["", *(node.content if node.type == "text" else "" for node in parent.children), ""]
        return "".join(self._span(node, styles, texts[at], texts[at + 2]) for at, node in enumerate(parent.children))

    def _span(self, node: "SyntaxTreeNode", styles: frozenset[str], before: str, after: str) -> str:
        match node.type:
            case "softbreak" | "hardbreak":
                return "\n"
            case "code_inline":
                return self._styled("code", self.escape(node.content))
            case "strong" | "em" | "s":
                if is_accident(node.markup, before, after):
                    return f"{node.markup}{self.inline(node, styles)}{node.markup}"
                inner = self.inline(node, styles | {node.type})
                if node.type in styles:
                    return inner
                gaps = self.gap * before[-1:].isalnum(), self.gap * after[:1].isalnum()
                return self._styled(node.type, inner).join(gaps)
            case "link" | "image":
                url = str(node.attrs.get("href") or node.attrs.get("src") or "")
                label = self.inline(node, styles | {"link"}).replace("\n", " ")
                if "link" in styles or not url:
                    return label
                return self.link(label, url) if url.lower().startswith(_LINKABLE) else Markup.link(self, label, url)
            case "inline":
                return self.inline(node, styles)
        return self.escape(node.content)

    def _styled(self, style: str, rendered: str) -> str:
        """Line by line, since some services end a style with its line."""
        before, after = self.marks.get(style, ("", ""))
        return "\n".join(f"{before}{line}{after}" if line else "" for line in rendered.split("\n"))


def tree_of(text: str) -> "SyntaxTreeNode":
    from markdown_it.tree import SyntaxTreeNode

    return SyntaxTreeNode(markup_of(text))


def aligned(table: "SyntaxTreeNode") -> str:
    """For a code block, since no chat service has tables."""
    rows = [[Markup().inline(cell) for cell in row.children] for section in table.children for row in section.children]
    widths = [min(max(map(len, column)), _WIDEST_PADDING) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * width for width in widths])
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def is_accident(mark: str, before: str, after: str) -> bool:
    """Markdown finds emphasis in `2*3*4` and `app/__init__.py`, where nobody means it."""
    if mark == "__":
        return before.endswith(("/", ".", "\\")) or bool(re.match(r"\.\w|[(/]", after))
    return mark == "*" and bool(re.search(r"[A-Za-z0-9/.]", before[-1:]) or re.match("[A-Za-z0-9]", after))
