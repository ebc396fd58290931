"""Draws the README's chart from the first table of docs/performance.md."""

import re
from pathlib import Path

DOCS = Path(__file__).resolve().parent.parent / "docs"
ROW = re.compile(r"^\| `(\w+)` \|.*\| ([\w.]+) [\d,]+ \| \*\*([\d.]+)x\*\* \|", re.MULTILINE)
WIDTH, LEFT, LONGEST_BAR, TOP, STEP, BAR = 640, 110, 390, 44, 30, 20


def chart(page):
    rows = ROW.findall(page)
    unit = LONGEST_BAR / max(float(ratio) for _, _, ratio in rows)
    bottom = TOP + STEP * len(rows)
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{bottom + 26}" '
        'font-family="sans-serif" font-size="14" fill="#222">',
        # A background of its own keeps it legible on a dark page.
        '<rect width="100%" height="100%" rx="6" fill="#fff"/>',
        '<text x="14" y="26" font-weight="bold">Rows per second, against the fastest peer</text>',
    ]
    for number, (workload, peer, ratio) in enumerate(rows):
        y, length = TOP + STEP * number, float(ratio) * unit
        parts += [
            f'<text x="{LEFT - 10}" y="{y + 15}" text-anchor="end">{workload}</text>',
            f'<rect x="{LEFT}" y="{y}" width="{length:.0f}" height="{BAR}" fill="#2b7bba"/>',
            f'<text x="{LEFT + length + 8:.0f}" y="{y + 15}">{ratio}x {peer}</text>',
        ]
    level = round(LEFT + unit)
    parts += [
        f'<path d="M{level} {TOP - 4}V{bottom}" stroke="#222" stroke-dasharray="3 3"/>',
        f'<text x="{level}" y="{bottom + 16}" text-anchor="middle">peer</text>',
        "</svg>\n",
    ]
    return "\n".join(parts)


if __name__ == "__main__":
    (DOCS / "speed.svg").write_text(chart((DOCS / "performance.md").read_text()))
