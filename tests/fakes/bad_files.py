"""Files that abort a parser."""


def nested_ifs(last_line="os.system('ls ' + input())", depth=600):
    """Python whose indentation overflows a buffer in tree-sitter's scanner."""
    return (
        "import os\n" + "".join(f"{' ' * level}if os.sep:\n" for level in range(depth)) + f"{' ' * depth}{last_line}\n"
    )
