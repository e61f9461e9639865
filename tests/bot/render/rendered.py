"""What Markdown becomes, by GitHub's own parser and by a second one."""

import re
from html.parser import HTMLParser

import cmarkgfm
from cmarkgfm.cmark import Options
from markdown_it import MarkdownIt

SECOND = MarkdownIt("commonmark").enable(["table", "strikethrough"])
PARSERS = (
    lambda markdown: cmarkgfm.github_flavored_markdown_to_html(
        markdown, Options.CMARK_OPT_UNSAFE | Options.CMARK_OPT_FOOTNOTES
    ),
    SECOND.render,
)
ACTED_ON = re.compile(r"@\w|#\d|\bGH-\d|://|\bwww\.", re.IGNORECASE | re.ASCII)
"""What GitHub goes on to look for in the text outside code."""


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.html, self.text, self.prose = html, "", ""
        self.tags, self.links, self.languages, self.comments, self.unclosed = set(), [], [], [], []
        self.feed(html)
        self.close()

    def handle_starttag(self, tag, attributes):
        named = dict(attributes)
        self.tags.add(tag)
        self.links += [named["href"]] if "href" in named else []
        self.languages += [named["lang"]] if "lang" in named else []
        self.unclosed += [] if tag in ("br", "hr", "img", "input") else [tag]
        self.prose += "\n"

    def handle_startendtag(self, tag, attributes):
        self.tags.add(tag)

    def handle_endtag(self, tag):
        assert self.unclosed.pop() == tag, self.html
        self.prose += "\n"

    def handle_data(self, data):
        self.text += data
        self.prose += "" if "code" in self.unclosed else data

    def handle_comment(self, data):
        self.comments.append(data)


def pages(markdown):
    return [Page(parse(markdown)) for parse in PARSERS]


def page(markdown):
    return Page(PARSERS[0](markdown))
