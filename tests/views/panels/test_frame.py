import zlib

from rich.console import Console

from rltui.evaluation.client.recording import Frame
from rltui.views.panels.frame import frame_lines


def drawn(lines):
    console = Console(force_terminal=True, color_system="truecolor", no_color=False)
    with console.capture() as capture:
        console.print(*lines, sep="\n")
    return capture.get()


def test_a_cell_holds_two_pixels_and_the_picture_keeps_its_shape():
    red_over_blue = Frame(0, 0.0, 0.02, size=(1, 2), packed=zlib.compress(bytes([255, 0, 0, 0, 0, 255])))
    assert drawn(frame_lines(red_over_blue, 80, 1)) == "\x1b[38;2;255;0;0;48;2;0;0;255m▀\x1b[0m\n"
    assert [line.plain for line in frame_lines(red_over_blue, 80, 4)] == ["▀" * 4] * 4


def test_text_keeps_its_colours_and_loses_other_control_codes():
    text = "\x1b[41mS\x1b[0mF[b]\x1b[2J\x1b]8;;http://example.org\x1b\\G\x1b]8;;\x1b\\\x9b\n"
    assert drawn(frame_lines(Frame(0, 0.0, 0.02, text), 80, 5)) == "\x1b[41mS\x1b[0mF[b]G?\n"
