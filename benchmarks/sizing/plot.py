"""Predicted against measured memory, as an SVG on two logarithmic axes."""

import math
from collections.abc import Iterable

SIDE, MARGIN = 420, 55
MIN_MIB, MAX_MIB = 384, 16384
TICKS_GIB = (0.5, 1, 2, 4, 8, 16)
MARKS = {
    "stock": 'r="5" fill="none" stroke="#c2410c"',
    "lean": 'r="2.5" fill="#1d4ed8"',
    "pipeline": 'r="2.5" fill="#15803d"',
}


def scatter(points: Iterable[tuple[str, float, float]], tolerance: float) -> str:
    """Each point is a trainer, what was measured and what was predicted."""
    width, bottom = SIDE + 2 * MARGIN, _y(MIN_MIB)
    low, high = 1 - tolerance, 1 + tolerance
    band = [
        *((MIN_MIB, MIN_MIB), (MIN_MIB, MIN_MIB * high), (MAX_MIB / high, MAX_MIB)),
        *((MAX_MIB, MAX_MIB), (MAX_MIB, MAX_MIB * low), (MIN_MIB / low, MIN_MIB)),
    ]
    corners = " ".join(f"{_x(measured)},{_y(predicted)}" for measured, predicted in band)
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{width}" '
        'font-family="sans-serif" font-size="13" text-anchor="middle">',
        f'<rect width="{width}" height="{width}" fill="white"/>',
        f'<polygon points="{corners}" fill="#e5e7eb"/>',
        f'<rect x="{MARGIN}" y="{MARGIN}" width="{SIDE}" height="{SIDE}" fill="none" '
        'stroke="black"/>',
        _text(width / 2, 35, f"The grey band is within {tolerance:.0%} of the measurement"),
        _text(width / 2, bottom + 40, "Measured peak (GiB)"),
        f'<g transform="rotate(-90)">{_text(-width / 2, 18, "Predicted peak (GiB)")}</g>',
    ]
    for gib in TICKS_GIB:
        parts.append(_text(_x(gib * 1024), bottom + 18, f"{gib:g}"))
        parts.append(_text(MARGIN - 16, _y(gib * 1024) + 4, f"{gib:g}"))
    for row, mode in enumerate(MARKS, 1):
        y = MARGIN + 22 * row
        parts += [_mark(mode, MARGIN + 22, y), _text(MARGIN + 60, y + 4, mode)]
    parts += [_mark(mode, _x(measured), _y(predicted)) for mode, measured, predicted in points]
    return "\n".join([*parts, "</svg>\n"])


def _x(mib: float) -> float:
    return round(MARGIN + SIDE * math.log(mib / MIN_MIB, MAX_MIB / MIN_MIB), 1)


def _y(mib: float) -> float:
    return round(SIDE + 2 * MARGIN - _x(mib), 1)


def _mark(mode: str, x: float, y: float) -> str:
    return f'<circle cx="{x:g}" cy="{y:g}" {MARKS[mode]}/>'


def _text(x: float, y: float, words: str) -> str:
    return f'<text x="{x:g}" y="{y:g}">{words}</text>'
