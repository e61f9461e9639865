"""Files that abort a parser."""


def nested_ifs(last_line="os.system('ls ' + input())", depth=600):
    """Python whose indentation overflows a buffer in tree-sitter's scanner."""
    return (
        "import os\n" + "".join(f"{' ' * level}if os.sep:\n" for level in range(depth)) + f"{' ' * depth}{last_line}\n"
    )


def nested_tables():
    """TOML that overflows the parser's stack. It limits a key's parts and the braces, but not their product."""
    arrays = "".join(f"[[{'.'.join('a' * depth)}]]\n" for depth in range(1, 70))
    return arrays + "x = " + f"{{{'.'.join('b' * 75)} = " * 75 + "1" + "}" * 75
