import pytest

from rltui.cli.output import PALETTE
from rltui.views.palette import DARK, LIGHT
from rltui.views.tables.cross_play import details, heat_map, verdict
from tests.evaluation.versus.made_up import hands, noisy, table


@pytest.mark.parametrize("palette", [DARK, LIGHT, PALETTE])
@pytest.mark.parametrize("count", [2, 8, 14, 40])
@pytest.mark.parametrize("width", [20, 76, 142])
def test_the_heat_map_fits_and_has_a_line_for_each(palette, count, width):
    lines = heat_map(table([str(n / 7) for n in range(count)], noisy, 1), width, palette)
    assert len(lines) == count + 2
    assert max(line.cell_len for line in lines) <= width


def test_it_reads_without_colour_and_uses_signs_where_numbers_do_not_fit():
    def rows(names):
        standings = table(names, lambda a, b, _: (int(a) - int(b), int(b) - int(a)), 20)
        return [line.plain.split() for line in heat_map(standings, 76, DARK)]

    assert rows(["0", "1", "3"])[1] == ["★", "1", "3", "–", "+1.67", "+2.00", "+3.00"]
    many = rows([str(n) for n in range(14)])
    assert (many[1][-1], many[14][-13]) == ("++", "--")


def test_a_cycle_is_named_by_the_places_in_the_heat_map():
    lines = details(table(["rock", "paper", "scissors"], hands, 40))
    assert "A cycle, which ratings cannot show: #1 beats #3, which beats #2, which beats #1." in lines


def test_names_stay_text():
    standings = table(["[red]\x1b[2J", "b"], lambda *_: (1, 0), 2)
    shown = "".join([*verdict(standings), *(line.plain for line in heat_map(standings, 76, DARK))])
    assert shown.count(r"[red]\x1b[2J") == 2
