import html


def fenced(ticket):
    return f"<ticket>{html.escape(ticket)}</ticket>"
