"""Paints a terminal's cells. Lines, blocks and braille are drawn exactly, as good terminals do."""

from functools import cache

from PIL import Image, ImageDraw, ImageFont
from rich.console import Console
from rich.text import Text

WIDTH, HEIGHT, MARGIN = 10, 21, 12
# Which of left, right, up and down each line character reaches.
LINES = {"─": "lr", "│": "ud", "┤": "lud", "┬": "lrd", "┼": "lrud", "└": "ru", "├": "rud", "┴": "lru"}
LINES |= {"╭": "rd", "╮": "ld", "╰": "ru", "╯": "lu"}
BRAILLE_DOTS = [(0, 0), (0, 1), (0, 2), (1, 0), (1, 1), (1, 2), (0, 3), (1, 3)]


@cache
def font(bold):
    return ImageFont.truetype("DejaVuSansMono-Bold.ttf" if bold else "DejaVuSansMono.ttf", 16.6)


def paint(ansi, columns, rows):
    console = Console()
    lines = [list(line.render(console)) for line in Text.from_ansi(ansi).split(allow_blank=True)[:rows]]
    page = colours(lines[1][0].style)[1] if lines[1] else (18, 18, 18)
    image = Image.new("RGB", (columns * WIDTH + 2 * MARGIN, rows * HEIGHT + 2 * MARGIN), page)
    draw = ImageDraw.Draw(image)
    for row, segments in enumerate(lines):
        cells = [(character, segment.style) for segment in segments for character in segment.text]
        for column, (character, style) in enumerate(cells):
            ink, paper = colours(style)
            x, y = MARGIN + column * WIDTH, MARGIN + row * HEIGHT
            draw.rectangle((x, y, x + WIDTH - 1, y + HEIGHT - 1), paper)
            paint_character(draw, character, x, y, ink, bool(style and style.bold))
    return image


def colours(style):
    ink = tuple(style.color.get_truecolor()) if style and style.color else (223, 226, 231)
    paper = tuple(style.bgcolor.get_truecolor()) if style and style.bgcolor else (18, 18, 18)
    return (paper, ink) if style and style.reverse else (ink, paper)


def paint_character(draw, character, x, y, ink, bold):
    right, bottom, middle, centre = x + WIDTH - 1, y + HEIGHT - 1, y + HEIGHT // 2, x + WIDTH // 2
    if character in LINES:
        ends = {"l": (x, middle), "r": (right, middle), "u": (centre, y), "d": (centre, bottom)}
        for direction in LINES[character]:
            draw.line((centre, middle, *ends[direction]), ink)
    elif "\u2800" <= character <= "\u28ff":
        for bit, (across, down) in enumerate(BRAILLE_DOTS):
            if ord(character) & 1 << bit:
                left, top = x + 1 + across * 5, y + 1 + round(down * HEIGHT / 4)
                draw.rectangle((left, top, left + 2, top + 2), ink)
    elif "▁" <= character <= "█":
        draw.rectangle((x, y + round(HEIGHT * (ord("█") - ord(character)) / 8), right, bottom), ink)
    elif character == "┊":
        for top in range(y, bottom, 7):
            draw.line((centre, top, centre, top + 2), ink)
    elif character in "▀▌━":
        boxes = {
            "▀": (x, y, right, middle),
            "▌": (x, y, centre - 1, bottom),
            "━": (x, middle - 1, right, middle + 1),
        }
        draw.rectangle(boxes[character], ink)
    elif character != " ":
        draw.text((centre, y + HEIGHT - 5), character, ink, font(bold), anchor="ms")
