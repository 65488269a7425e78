import re

from hypothesis import given
from hypothesis import strategies as st

from rltui.export.latex import latex_text
from tests.support import run, write_trial


def test_compare_prints_its_groups_with_numbers_on_the_right(tmp_path):
    for name, sign in [("50%_a&bγ", 1), (r"\input{x}", -1)]:
        for seed in range(3):
            write_trial(
                tmp_path, f"t{sign}{seed}", [sign * (seed + 1.0)], config={"my_net": name, "seed": seed}
            )
    assert run("compare", tmp_path, "--latex").stdout.splitlines()[1:] == [
        r"\begin{tabular}{lrrrrr}",
        r"\toprule",
        r"my\_net & n & IQM & 95\% low & high & mean \\",
        r"\midrule",
        r"50\%\_a\&b$\gamma$ & 3 & 2 & 1 & 3 & 2 \\",
        r"\textbackslash{}input\{x\} & 3 & $-$2 & $-$3 & $-$1 & $-$2 \\",
        r"\bottomrule",
        r"\end{tabular}",
    ]


@given(st.text(st.sampled_from("\\{}$&#^_~%[]*-\n\r\0 a1") | st.characters()))
def test_any_text_stays_one_cell_with_only_our_commands(text):
    lines = latex_text([text, "b"], [[text, 1.0]], text).split("\n")
    assert len(lines) == 9
    for line in (lines[3], lines[5]):
        rest = re.sub(r"\\text[a-z]+\{(\\char34)?\}|\\[&%$#_{}]|\{[\[*]?\}|\$(-|\\[A-Za-z]+)\$", "", line)
        assert re.fullmatch(r"[^\\{}$&#^_~%\[*]* & [b1] \\\\", rest)
