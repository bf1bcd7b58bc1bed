"""Draw docs/chart.svg, the README's chart, from the tables in docs/benchmarks.md.

    python bench/chart.py

It times nothing. Run it after changing those tables.
"""

from html import escape
from pathlib import Path
from typing import NamedTuple

DOCS = Path(__file__).resolve().parent.parent / "docs"

# Each bar's label, and how its row starts in the column "work".
ROWS = {
    "PCA, 400 faces as bytes": "fit ORL, 400x10304 uint8, k=50",
    "PCA, 60000×784 bytes": "fit 60000x784 uint8, k=50",
    "PCA, 60000×784 float32": "fit 60000x784 float32, k=50",
    "PCA, 5000×5000 float64": "fit 5000x5000 float64, k=20",
    "2000 searches in 100000×128": "search 2000 in 100000×128 float32, k=10",
    "1 search in 100000×50": "search 1 in 100000×50 float32, k=10",
    "Rigid Procrustes, 100000 shapes": "rigid Procrustes, 100000 of 30×3 float64",
    "FastICA, 20000×8": "FastICA, 20000×8 float64, logcosh, parallel",
    "Gabor filters, 100 faces": "Gabor, 24 channels from f=0.018, ORL 100x112x92, float64",
    "Wavelet low band, 400 faces": "ORL, sym6 level 2",
}
TITLE = "Times as fast as the fastest peer that gets the answer right"

WIDTH, MARGIN, TOP, PITCH = 720, 16, 42, 22
BARS_LEFT, LONGEST_BAR = 240, 270
INK, FAINT_INK, BAR = "#1f2328", "#59636e", "#2f7ed8"


class Bar(NamedTuple):
    label: str
    ratio: float
    peer: str


def table_rows(markdown: str) -> list[dict[str, str]]:
    """Return the rows of every table, each as its cells by column."""
    rows = []
    for paragraph in markdown.split("\n\n"):
        if paragraph.startswith("|"):
            columns, _rule, *body = (
                [cell.strip(" *") for cell in line.strip("|").split("|")]
                for line in paragraph.splitlines()
            )
            rows += [dict(zip(columns, cells, strict=True)) for cells in body]
    return rows


def read_bars(markdown: str) -> list[Bar]:
    rows, bars = table_rows(markdown), []
    for label, start in ROWS.items():
        found = [row for row in rows if row.get("work", "").startswith(start)]
        if len(found) != 1:
            raise ValueError(f"{len(found)} benchmark rows start with {start!r}: correct ROWS")
        # The cell is a name, a time and perhaps a remark in brackets.
        peer = found[0]["fastest right peer, ms"].partition(" (")[0].rpartition(" ")[0]
        bars.append(Bar(label, float(found[0]["ratio"].removesuffix("x")), peer))
    return bars


def text(x: float, y: float, words: str, style: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}"{style and " "}{style}>{escape(words)}</text>'


def draw(bars: list[Bar]) -> str:
    unit = LONGEST_BAR / max(bar.ratio for bar in bars)
    bottom, level = TOP + PITCH * len(bars), BARS_LEFT + unit
    height, faint = bottom + 28, f'fill="{FAINT_INK}"'
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" '
        f'viewBox="0 0 {WIDTH} {height}" font-family="sans-serif" font-size="13" fill="{INK}">',
        f"<title>{TITLE}</title>",
        # An image cannot see the colour of the page, so it brings its own background.
        f'<rect x="0.5" y="0.5" width="{WIDTH - 1}" height="{height - 1}" rx="6" '
        'fill="#ffffff" stroke="#d1d9e0"/>',
        text(MARGIN, 26, TITLE, 'font-weight="bold"'),
    ]
    for index, bar in enumerate(bars):
        top, length = TOP + PITCH * index, unit * bar.ratio
        end = max(BARS_LEFT + length, level)
        parts += [
            text(MARGIN, top + 13, bar.label),
            f'<rect x="{BARS_LEFT}" y="{top}" width="{length:.1f}" height="16" fill="{BAR}"/>',
            text(end + 6, top + 13, f"{bar.ratio:.1f}×", 'font-weight="bold"'),
            text(end + 56, top + 13, bar.peer, faint),
        ]
    parts += [
        f'<path d="M{level:.1f} {TOP - 4}V{bottom}" stroke="{INK}"/>',
        text(level - 4, bottom + 15, "1× is the peer's speed", faint),
        "</svg>\n",
    ]
    return "\n".join(parts)


def chart() -> str:
    return draw(read_bars((DOCS / "benchmarks.md").read_text(encoding="utf-8")))


if __name__ == "__main__":
    (DOCS / "chart.svg").write_text(chart(), encoding="utf-8", newline="\n")
