#!/usr/bin/env python3
"""Draw docs/f1-by-time.svg from the table of SQuAD 1.1 scores in docs/models.md."""

import math
from html import escape
from typing import NamedTuple

from chart import OURS, first_table
from harness import ROOT

WIDTH, HEIGHT, LEFT, RIGHT, TOP, BOTTOM = 860, 480, 56, 24, 40, 52
SECONDS_STEP, GRID = 30, "#d0d7de"


class Job(NamedTuple):
    model: str
    seconds: float
    f1: float


def read_jobs() -> list[Job]:
    section = (ROOT / "docs/models.md").read_text().split("## SQuAD 1.1")[1]
    header, _, *rows = first_table(section)
    seconds, f1 = header.index("Seconds"), header.index("F1")
    return [Job(row[0], float(row[seconds]), float(row[f1].split()[0])) for row in rows]


def text(x: float, y: float, anchor: str, content: object) -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}">{escape(str(content))}</text>'


def draw(jobs: list[Job]) -> list[str]:
    last_second = SECONDS_STEP * (int(max(job.seconds for job in jobs) / SECONDS_STEP) + 1)
    lowest, highest = math.floor(min(j.f1 for j in jobs)), math.floor(max(j.f1 for j in jobs)) + 1

    def x_of(seconds: float) -> float:
        return LEFT + (WIDTH - LEFT - RIGHT) * seconds / last_second

    def y_of(f1: float) -> float:
        return TOP + (HEIGHT - TOP - BOTTOM) * (highest - f1) / (highest - lowest)

    parts = [
        text(12, 22, "start", "F1 on SQuAD 1.1 dev"),
        text(x_of(last_second / 2), HEIGHT - 10, "middle", "Seconds for the whole job on one H100"),
    ]
    for f1 in range(lowest, highest + 1):
        line = f'<path d="M{LEFT} {y_of(f1):.0f}H{WIDTH - RIGHT}" stroke="{GRID}"/>'
        parts += [line, text(LEFT - 8, y_of(f1) + 5, "end", f1)]
    for seconds in range(0, last_second + 1, SECONDS_STEP):
        parts.append(text(x_of(seconds), HEIGHT - BOTTOM + 20, "middle", seconds))
    for job in jobs:
        x, y = x_of(job.seconds), y_of(job.f1)
        crowded = any(j.seconds > job.seconds and abs(y_of(j.f1) - y) < 12 for j in jobs)
        on_left = crowded or x > WIDTH * 0.7
        parts += [
            f'<circle cx="{x:.0f}" cy="{y:.0f}" r="5" fill="{OURS}"/>',
            text(x + (-10 if on_left else 10), y + 5, "end" if on_left else "start", job.model),
        ]
    return parts


def main() -> None:
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{HEIGHT}" '
        'font-family="sans-serif" font-size="14">',
        '<rect width="100%" height="100%" fill="white"/>',
        *draw(read_jobs()),
    ]
    (ROOT / "docs/f1-by-time.svg").write_text("\n".join([*parts, "</svg>\n"]))


if __name__ == "__main__":
    main()
