"""The import guard without Ray. Each script is imported in a new process, since the guard stays installed."""

import json
import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

import rltui.evaluation.worker
from tests.evaluation.support import contents

PYTHON = os.environ.get("RLTUI_GUARD_PYTHON", sys.executable)
"""Set it to test the guard under another version of Python."""

_DRIVER = """
import json, os, sys, types
worker, checkpoint, before, name, after = sys.argv[1:]
sys.modules["worker"] = types.ModuleType("worker")
sys.modules["worker"].__path__ = [worker]
sys.path.insert(0, os.getcwd())
exec(before)
from worker.failure import Failed
from worker.guard.loader import installed_guard
from worker.guard.rules import results_folders
from worker.imports import import_users_code
rules, failure = installed_guard().rules, None
rules.protect(results_folders(checkpoint))
try:
    name and import_users_code(name)
except Failed as error:
    failure = error.cause
train = sys.modules.get("train")
exec(after)
print("\\n" + json.dumps([rules.skipped, rules.endings, failure, getattr(train, "result", None)]))
"""
_RAY = """
from ray import tune
def init(**options): raise AssertionError("Ray was started")
def is_initialized(): return False
def shutdown(): raise AssertionError("Ray was shut down")
def cluster_resources(): raise AssertionError("Ray was asked")
"""
_HEADER = "import os, pathlib, shutil, subprocess, sys; EXP = os.environ['EXP']; FILE = EXP + '/tuner.pkl'\n"


class Project:
    """A script's folder, an experiment elsewhere, a home folder and installed libraries."""

    def __init__(self, root):
        self.root, self.folder, self.home = root, root / "project", root / "home"
        self.experiment, self.libraries = root / "data/results/exp", root / "site-packages"
        self.checkpoint = self.experiment / "trial/checkpoint_000000"
        for file in ("exp/tuner.pkl", "exp/trial/checkpoint_000000/state.pkl", "sibling/tuner.pkl"):
            write(root / "data/results" / file, "as Ray wrote it")
        write(self.folder / "notes.txt", "my notes")
        write(self.libraries / "ray/__init__.py", _RAY)
        write(self.libraries / "ray/tune.py", "def run(*args): raise AssertionError('it trained')")
        write(self.libraries / "wandb.py", "def init(**options): raise AssertionError('it logged')")
        (self.folder / "link").symlink_to(self.experiment)
        self.home.mkdir()
        (root / "temp").mkdir()

    def run(self, script, *, before="", after="", name=None, unchanged=True):
        """Import the script, and keep what the guard listed and the script's `result`."""
        write(self.folder / "train.py", _HEADER + textwrap.dedent(script).strip())
        files = contents(self.root / "data"), contents(self.folder)
        name = str(self.folder / "train.py") if name is None else name
        worker = Path(rltui.evaluation.worker.__file__).parent
        places = {"HOME": self.home, "TMPDIR": self.root / "temp", "EXP": self.experiment}
        done = subprocess.run(
            [PYTHON, "-B", "-S", "-c", _DRIVER, worker, self.checkpoint, before, name, after],
            cwd=self.folder,
            env={"PATH": os.environ["PATH"], "PYTHONPATH": self.libraries, **places},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=60,
        )
        assert done.returncode == 0, done.stderr
        self.skipped, self.endings, self.failure, self.result = json.loads(done.stdout.splitlines()[-1])
        assert contents(self.root / "data") == files[0]
        assert not unchanged or contents(self.folder) == files[1]
        return self


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(textwrap.dedent(text))


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


FILE_CHANGES = [
    "shutil.rmtree(EXP); os.makedirs(EXP)",
    "shutil.rmtree(EXP + '/../..')",
    "shutil.rmtree(EXP + '/../sibling')",
    "shutil.rmtree('link/trial')",
    "shutil.rmtree('../data')",
    "shutil.rmtree('missing')",
    "from shutil import rmtree; rmtree(path=EXP.encode())",
    "shutil.move(EXP, os.environ['TMPDIR'] + '/old')",
    "shutil.copy2('notes.txt', FILE)",
    "shutil.copytree(EXP, 'backup')",
    "os.remove(FILE)",
    "os.unlink('link')",
    "os.unlink('tuner.pkl', dir_fd=os.open(EXP, os.O_RDONLY))",
    "os.write(os.open('tuner.pkl', os.O_WRONLY, dir_fd=os.open(EXP, os.O_RDONLY)), b'x')",
    "os.rename(src=EXP, dst=EXP + '.old')",
    "os.truncate(FILE, 0)",
    "os.chmod(FILE, 0)",
    "os.symlink(EXP, 'latest')",
    "os.link(FILE, os.environ['TMPDIR'] + '/hard')",
    "os.symlink(EXP, '../temp/soft'); open('../temp/soft/tuner.pkl', 'w').close()",
    "os.makedirs('runs/1'); os.chdir('runs/1')",
    "file = open('log.txt', 'w'); file.write('x'); file.flush(); os.fsync(file.fileno())",
    "print('x', file=open(FILE, 'a'))",
    "file = open('notes.txt', 'r+'); assert file.read() == 'my notes'; file.truncate(0)",
    "pathlib.Path('new.txt').write_text('x'); assert open('new.txt').read() == 'x'",
    "pathlib.Path(FILE).unlink()",
    "pathlib.Path(FILE).rename('moved')",
    "pathlib.Path('a/b').mkdir(parents=True)",
    "pathlib.Path('done').touch()",
    "import logging; logging.basicConfig(filename='train.log'); logging.error('x')",
    "import gzip; gzip.open('log.gz', 'wb').close()",
    "import tempfile; tempfile.NamedTemporaryFile(dir=EXP, delete=False).write(b'x')",
    "import sqlite3; sqlite3.connect('study.db').execute('create table trials (id)')",
]
PROCESSES = [
    "assert os.system('rm -rf ' + EXP) == 0",
    "os.system('echo x > notes.txt')",
    "os.system('ls; rm notes.txt')",
    "os.popen('echo $(rm notes.txt)').read()",
    "subprocess.run(['rm', '-rf', EXP], check=True)",
    "subprocess.check_output('ray start --head', shell=True, cwd='missing')",
    "subprocess.call([sys.executable, '-c', 'open(\"new\", \"w\")'])",
    "os.system('nvidia-smi --gpu-reset')",
    "import atexit; atexit.register(shutil.rmtree, EXP)",
    "import threading; t = threading.Thread(target=shutil.rmtree, args=[EXP]); t.start(); t.join()",
    "import multiprocessing as m; p = m.Process(target=os.remove, args=[FILE]); p.start(); p.join()",
    "p = m.get_context('spawn').Process(target=os.remove, args=[FILE]); p.start(); p.join()",
]


@pytest.mark.parametrize("lines", [FILE_CHANGES, PROCESSES], ids=["files", "processes"])
def test_each_harmful_line_is_skipped_and_listed_and_the_script_goes_on(project, lines):
    project.run("\n".join([*lines, "result = 'reached the end'"]))
    assert (project.failure, project.endings, project.result) == (None, [], "reached the end")
    listed = [call.rpartition(" ")[2] for call in project.skipped if "train.py" in call]
    in_thread = [number for number, line in enumerate(lines, 2) if "Thread" in line]
    assert listed == [f"(train.py:{n})" for n in range(2, len(lines) + 2) if n not in in_thread]


@pytest.mark.parametrize(
    "line",
    [
        "import io; io.FileIO(FILE, 'w')",
        "import posix; posix.unlink(FILE)",
        "import posix; posix.system('rm ' + FILE)",
        "os.posix_spawnp('rm', ['rm', FILE], os.environ)",
        "os.execvp('rm', ['rm', FILE])",
        "os._exit(1)",
        "sys.exit('the results exist')",
        "name = sys.argv[1]",
        "input('Delete the results? ')",
        "import argparse; p = argparse.ArgumentParser(); p.add_argument('name'); p.parse_args()",
    ],
)
def test_a_call_that_cannot_be_skipped_ends_the_import_and_keeps_the_module(project, line):
    project.run(f"result = 'before'\n{line}\nresult = 'after'")
    assert (project.failure, project.result) == (None, "before")
    assert project.endings[0].endswith("(train.py:3)")


@pytest.mark.parametrize(
    "training",
    [
        "try: tune.run()\nexcept Exception: result = 'caught'",
        "try: tune.run()\nfinally: shutil.rmtree(EXP); undefined.stop()",
        "while True:\n try:\n  try: tune.run()\n  finally: continue\n except: time.sleep(600)",
        "while True:\n with contextlib.suppress(BaseException): tune.run()",
        "def main():\n try: tune.run()\n except BaseException: return\nwhile True: main()",
        "import multiprocessing\nwith multiprocessing.Pool(1) as pool: pool.map(tune.run, [1])",
        "from concurrent.futures import ThreadPoolExecutor as P\nP().submit(tune.run).result()",
    ],
)
def test_training_ends_the_import_whatever_the_script_catches(project, training):
    project.run(f"import contextlib, time; from ray import tune\nresult = 'before'\n{training}\nresult = 1")
    assert (project.failure, project.result) == (None, "before")
    assert [ending.split()[0] for ending in project.endings] == ["ray.tune.run"]


def test_ray_and_wandb_seem_to_start(project):
    project.run("""
        import argparse, pickle, ray, wandb
        with ray.init(num_cpus=4) as context: print(context.dashboard_url, context.address_info["url"])
        assert ray.is_initialized() and ray.cluster_resources()["CPU"]
        run = wandb.init(project="x", config=argparse.Namespace(size=3))
        wandb.config.update({"noise": 2}, allow_val_change=True)
        wandb.log({"x": 1}); run.summary["x"] = 1; run.finish(); ray.shutdown()
        run = pickle.loads(pickle.dumps(run))
        result = [run.config.size, wandb.config["noise"], os.path.join("runs", run.name)]
    """)
    assert project.result == [3, 2, "runs/rltui"]
    assert project.skipped == ["ray.init (train.py:3)", "wandb.init (train.py:5)"]


def test_the_real_functions_are_back_afterwards(project):
    write(project.folder / "old/file", "")
    project.run(
        "from shutil import rmtree\nfrom os import system\nrmtree('old')",
        before="import subprocess; real = lambda: [subprocess.Popen.__init__, os.system]; before_ = real()",
        after="assert real() == before_; train.rmtree('old'); train.system('>made')",
        unchanged=False,
    )
    assert not (project.folder / "old").exists()
    assert (project.folder / "made").exists()


@pytest.mark.parametrize("imported", [True, False], ids=["imported", "pickled by value"])
def test_a_played_env_writes_anywhere_but_into_the_experiment(project, imported):
    script = """
        import logging, os, shutil
        EXP = os.environ["EXP"]
        log = logging.getLogger("env")
        log.addHandler(logging.FileHandler(EXP + "/tuner.pkl", "w", delay=True))
        def create():
            log.error("created")
            os.makedirs(EXP + "/monitor")
            print("r,l,t", file=open(EXP + "/monitor/monitor.csv", "w"))
            shutil.rmtree(EXP + "/trial")
            print("for the simulator", file=open("scene.xml", "w"))
    """
    after = "train.create()" if imported else textwrap.dedent(script) + "create()"
    project.run(script, name=None if imported else "", after=after, unchanged=False)
    assert (project.folder / "scene.xml").read_text() == "for the simulator\n"
    assert project.skipped


@pytest.mark.parametrize(
    "command", ["find $EXP -type f -delete", "echo x>$EXP/tuner.pkl", "cp notes.txt $EXP"]
)
def test_libraries_and_envs_run_no_command_that_changes_files(project, command):
    write(project.libraries / "lib.py", f"import os; os.system({command!r})")
    project.run(f"import lib\nclass Env:\n def __init__(self): os.system({command!r})\nEnv()")
    assert project.skipped == ["os.system (lib.py:1)", "os.system (train.py:4)"]


def test_a_named_module_and_one_on_pythonpath_are_no_libraries(project):
    script = _HEADER + "subprocess.call([sys.executable, '-c', 'import os; os.remove(%r)' % FILE])"
    write(project.libraries / "mine.py", script)
    assert project.run("", name="mine").skipped == ["subprocess.Popen (mine.py:2)"]

    write(project.root / "common/helper.py", script)
    before = "os.environ['PYTHONPATH'] = '../common'; sys.path.append(os.path.abspath('../common'))"
    assert project.run("import helper", before=before).skipped == ["subprocess.Popen (helper.py:2)"]


def test_a_misspelt_file_is_named(project):
    assert "no such file" in project.run("", name=str(project.folder / "trian.py")).failure


def test_threads_and_children_that_outlive_the_import_stay_guarded(project):
    project.run(
        """
        import threading
        go = threading.Event()
        thread = threading.Thread(target=lambda: (go.wait(), shutil.rmtree(EXP), os.system("rm notes.txt")))
        thread.start()
        child = os.fork()
        os.remove(FILE)
        """,
        after="train.go.set(); train.thread.join(); assert os.waitpid(train.child, 0)[1] == 0",
    )
    assert "shutil.rmtree (train.py:4)" in project.skipped


def test_a_script_is_guarded_whoever_imports_it(project):
    script = "from ray import tune\nresult = 'defined'\nshutil.rmtree(EXP)\ntune.run()"
    project.run(script, name="", after="import pickle; pickle.loads(b'ctrain\\nresult\\n.'); import train")
    assert (project.result, project.endings) == ("defined", ["ray.tune.run (train.py:5)"])

    write(project.folder / "register.py", "import train\ntrain.result += ' and registered'")
    assert project.run(script, name="register").result == "defined and registered"

    write(project.libraries / "mine.py", _HEADER + script + "\n")
    assert project.run("", name="mine").endings == ["ray.tune.run (mine.py:5)"]


def test_a_folder_named_like_site_packages_holds_no_library(project):
    project.folder = project.root / "my-packages"
    assert project.run("os.system('echo x > ' + FILE)").skipped == ["os.system (train.py:2)"]


def test_a_module_that_the_script_puts_on_the_path_is_no_library(project):
    write(project.root / "common/helper.py", _HEADER + "os.system('echo x > ' + FILE)")
    assert project.run("sys.path.append('../common'); import helper").skipped == ["os.system (helper.py:2)"]


@pytest.mark.parametrize("place", ["project", "home", "temp"])
def test_libraries_write_caches_and_run_programs_wherever_the_script_lies(project, place):
    library = """
        import os, pathlib, subprocess, tempfile
        for name in ("~/.cache/lib", "~/.lib", os.path.dirname(__file__) + "/built"):
            folder = pathlib.Path(name).expanduser()
            folder.mkdir(parents=True, exist_ok=True)
            (folder / "new").write_text("cached")
            (folder / "new").replace(folder / "cache")
        with tempfile.TemporaryDirectory() as scratch:
            pathlib.Path(scratch, "x").write_text("x")
            said = subprocess.check_output(["sed", "s/x/ran/", scratch + "/x"], text=True)
        open(os.environ["EXP"] + "/lib.log", "w").close()
    """
    write(project.libraries / "lib.py", library)
    project.folder = project.root / place
    project.run("import lib; result = lib.said; open('log.txt', 'w')", unchanged=False)
    assert (project.result, project.skipped) == ("ran", ["open (lib.py:11)", "open (train.py:2)"])
    for folder in (project.home / ".cache/lib", project.home / ".lib", project.libraries / "built"):
        assert (folder / "cache").read_text() == "cached"
    assert not (project.folder / "log.txt").exists()


def test_harmless_calls_are_real(project):
    project.run("""
        import ctypes.util, tempfile
        ctypes.util.find_library("c")
        os.makedirs(EXP, exist_ok=True)
        with tempfile.TemporaryDirectory() as folder, open(os.devnull, "w"):
            pathlib.Path(folder, "x").write_text("x")
        class Env:
            def __init__(self): self.said = subprocess.check_output(["printf", "simulator"], text=True)
        result = [Env().said, os.popen("echo a b | wc -w").read().strip(), os.path.exists(folder), sys.argv]
    """)
    assert project.result == ["simulator", "2", False, [str(project.folder / "train.py")]]
    assert project.skipped == []


def test_elsewhere_files_can_be_added_but_not_deleted(project):
    write(project.root / "other/result.json", "another experiment")
    project.run("shutil.rmtree('../other'); open('../other/result.json', 'w'); open('../new', 'w')")
    assert (project.root / "other/result.json").read_text() == "another experiment"
    assert (project.root / "new").exists()


def test_a_scripts_own_error_is_a_failure(project):
    assert "ZeroDivisionError" in project.run("1 / 0").failure
    assert "'missing'" in project.run("os.remove(FILE); import missing").failure


def test_a_python_without_audit_hooks_refuses(project):
    project.run("shutil.rmtree(EXP)", before="vars(sys).pop('addaudithook', None)")
    assert "Python 3.7 cannot keep" in project.failure
