import os

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rltui.evaluation.worker.script_command import ScriptCommand

words = st.text("a -'\"$=\\試", min_size=1)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("/p/train.py --n 3", ("/p/train.py", ("--n", "3"), None, ())),
        ("python3.11 -u -W ignore /p/train.py -u", ("/p/train.py", ("-u",), "python3.11", ())),
        (
            "cd /p && A=1 .venv/bin/python train.py | tee log",
            ("/p/train.py", (), "/p/.venv/bin/python", ("A=1",)),
        ),
        ("python -m lab.train env=maze > log 2>&1 &", ("lab.train", ("env=maze",), "python", ())),
        ("cd /p; python train.py $HOME", ("/p/train.py", (os.environ["HOME"],), "python", ())),
        ("nohup python /p/train.py --where '>3'", ("/p/train.py", ("--where", ">3"), "python", ())),
    ],
)
def test_a_command_is_read_as_people_paste_it(text, expected):
    command = ScriptCommand.parse(text)
    assert (command.target, command.arguments, command.python, command.variables) == expected


@pytest.mark.parametrize("text", ["", "python", "python -c 'print(1)'", "'train.py"])
def test_text_that_names_no_script_is_refused(text):
    with pytest.raises(ValueError, match=r"no script|quotation"):
        ScriptCommand.parse(text)


@given(words, words, st.lists(st.one_of(words, st.sampled_from([">", "|", "&&", "~"])), max_size=3), words)
def test_a_commands_text_gives_the_same_command(folder, name, arguments, value):
    command = ScriptCommand(f"/{folder}/{name}.py", tuple(arguments), f"/{folder}", None, (f"A={value}",))
    assert ScriptCommand.parse(command.text()) == command


def test_a_projects_files_leave_out_results_and_environments(tmp_path):
    names = [
        "train.py",
        "lab/env.py",
        "lab/map.json",
        "film.mp4",
        "results/exp/tuner.pkl",
        "results/exp/a/params.json",
    ]
    for name in [*names, "venv/pyvenv.cfg", "venv/lib/x.py", ".git/hook.py"]:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    files = ScriptCommand(str(tmp_path / "train.py"), (), str(tmp_path)).project_files()
    assert [os.path.relpath(file, tmp_path) for file in files] == names[:3]
