"""Draws the README's chart from the first table of docs/performance.md.

The scale is logarithmic, and each bar starts at the peer's speed, so a loss points to the left.
"""

import math
import re
from pathlib import Path

DOCS = Path(__file__).resolve().parent.parent / "docs"
ROW = re.compile(r"^\| `(\w+)` \|.*\| ([\w. ]+) [\d,]+ \| \*\*([\d.]+)x\*\* \|", re.MULTILINE)
WIDTH, NAMES_END, LEVEL, LONGEST_BAR, TOP, STEP, BAR = 680, 110, 170, 360, 44, 26, 18
TITLE = "Rows per second, against the fastest peer (logarithmic)"


def chart(page):
    rows = sorted(ROW.findall(page), key=lambda row: -float(row[2]))
    unit = LONGEST_BAR / math.log(float(rows[0][2]))
    bottom = TOP + STEP * len(rows)
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{bottom + 26}" '
        'font-family="sans-serif" font-size="14" fill="#222">',
        # A background of its own keeps it legible on a dark page.
        '<rect width="100%" height="100%" rx="6" fill="#fff"/>',
        f'<text x="14" y="26" font-weight="bold">{TITLE}</text>',
    ]
    for number, (workload, peer, ratio) in enumerate(rows):
        y, end = TOP + STEP * number, LEVEL + round(math.log(float(ratio)) * unit)
        left, right = sorted((LEVEL, end))
        colour = "#2b7bba" if end >= LEVEL else "#c0392b"
        parts += [
            f'<text x="{NAMES_END}" y="{y + 14}" text-anchor="end">{workload}</text>',
            f'<rect x="{left}" y="{y}" width="{right - left}" height="{BAR}" fill="{colour}"/>',
            f'<text x="{right + 8}" y="{y + 14}">{ratio}x {peer}</text>',
        ]
    parts += [
        f'<path d="M{LEVEL} {TOP - 4}V{bottom}" stroke="#222" stroke-dasharray="3 3"/>',
        f'<text x="{LEVEL}" y="{bottom + 16}" text-anchor="middle">peer</text>',
        "</svg>\n",
    ]
    return "\n".join(parts)


if __name__ == "__main__":
    (DOCS / "speed.svg").write_text(chart((DOCS / "performance.md").read_text()))
