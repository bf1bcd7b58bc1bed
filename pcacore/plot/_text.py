"""Users' labels, drawn as they were written."""

import unicodedata
from functools import cache

import numpy as np
from matplotlib import font_manager
from matplotlib.text import Text

LONGEST_LINE = 40


def as_text(label: object) -> str:
    """Spell a label. Whole floats lose their ".0", which a missing value gave to integers."""
    if isinstance(label, (float, np.floating)):
        return str(label).removesuffix(".0")
    return label.decode(errors="backslashreplace") if isinstance(label, bytes) else str(label)


def write(text: Text, words: str, longest: int = LONGEST_LINE) -> None:
    """Show `words` in `text`, with no markup, and in fonts that have their characters."""
    lines = ("".join(map(_drawable, line)) for line in words.split("\n"))
    words = "\n".join(_shortened(line, longest) for line in lines)
    text.set(text=words, parse_math=False, usetex=False)
    if not words.isascii():
        own = font_manager.get_font(font_manager.findfont(text.get_fontproperties()))
        others = {_family_with(c) for c in words if c != "\n" and not own.get_char_index(ord(c))}
        text.set_fontfamily([*text.get_fontfamily(), *sorted(filter(None, others))])


def _drawable(character: str) -> str:
    """Escape control characters, and the surrogates that stand for a file name's stray bytes."""
    hidden = unicodedata.category(character) in ("Cc", "Cs")
    return character.encode("unicode_escape").decode() if hidden else character


def _shortened(line: str, longest: int) -> str:
    half = longest // 2
    return line if len(line) <= longest else f"{line[: half - 1]}…{line[-half:]}"


@cache
def _family_with(character: str) -> str | None:
    """Name an installed font that has `character`. Matplotlib tries only the fonts it is given."""
    for font in font_manager.fontManager.ttflist:
        # The Last Resort font has a placeholder for every character.
        if font.style == "normal" and font.weight == 400 and "Last" not in font.name:
            try:
                if font_manager.get_font(font.fname).get_char_index(ord(character)):
                    return font.name
            except OSError:
                continue  # removed since Matplotlib listed it
    return None
