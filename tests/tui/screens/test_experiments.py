import threading

import pytest

from rltui.query.overview.listing import Listed, told_apart
from rltui.query.overview.news import record_visit
from rltui.query.overview.survey import Survey
from rltui.sources.discovery import Target
from tests.support import copy_of, row, write_rows, write_state, write_trial
from tests.tui.driving import opened


@pytest.fixture
def root(tmp_path):
    for name in ("pbt", "killed", "custom_env"):
        copy_of(name, tmp_path / "results")
    return tmp_path / "results"


def write_many(root, count):
    for at in range(count):
        write_rows(root / f"sweep{at:02}" / "a", [row(1, score=at)])
        write_state(root / f"sweep{at:02}", {"a": "TERMINATED"})


def line_of(tui, name):
    return next(line for line in tui.text().splitlines() if f" {name} " in line)


async def filled(tui):
    await tui.until(lambda: all(one.size for one in tui.app.screen.table.items))


async def test_a_small_terminal_keeps_status_best_and_news(root):
    async with opened(root, size=(80, 24), wait=False) as tui:
        await filled(tui)
        assert {"done", "20.16", "score", "new"} <= set(line_of(tui, "pbt").split())
        assert "✗ 1 failed" in line_of(tui, "custom_env")
        assert "Space mark two, then ⏎ compares" in tui.text()
        await tui.press("slash")
        await tui.enter("custom")
        await tui.sees("1 experiment like")
        await tui.sees("return of the best trial")
        assert "NameNotFound" in tui.text()


async def test_names_and_keys_do_not_wait_for_the_summaries(root, monkeypatch):
    go = threading.Event()
    summarise = Survey.summarise
    monkeypatch.setattr(Survey, "summarise", lambda *args: (go.wait(20), summarise(*args)))
    async with opened(root, wait=False) as tui:
        await tui.sees("loading 0 of 3")
        chosen = {one.listed.name for one in tui.app.screen.table.items[:2]}
        await tui.press("space", "space")
        await tui.sees("compare the 2 marked")
        await tui.press("enter")
        assert {experiment.name for experiment in tui.main.session.snapshot.experiments} == chosen
        go.set()
        await tui.press("escape")
        await filled(tui)


async def test_coming_back_clears_the_news_of_what_was_opened(root):
    async with opened(root, wait=False) as tui:
        await filled(tui)
        first, second, _ = (one.listed.name for one in tui.app.screen.table.items)
        await tui.press("enter")
        await tui.loaded()
        record_visit(tui.main.session.snapshot)
        await tui.press("escape")
        await tui.sees("nothing new")
        assert ("new" in line_of(tui, first).split(), "new" in line_of(tui, second).split()) == (False, True)


async def test_visible_rows_are_read_first_and_sizes_last(tmp_path, monkeypatch):
    write_many(tmp_path, 40)
    calls = []
    for name in ("summarise", "measure"):
        step = getattr(Survey, name)
        monkeypatch.setattr(
            Survey, name, lambda s, e, step=step: (calls.append((step.__name__, e)), step(s, e))
        )
    async with opened(tmp_path, size=(80, 24), wait=False) as tui:
        await filled(tui)
        shown = [one.listed for one in tui.app.screen.table.items]
        assert calls == [(step, entry) for step in ("summarise", "measure") for entry in shown]


async def test_at_a_url_only_the_rows_on_screen_are_read(tmp_path):
    memory = pytest.importorskip("fsspec").filesystem("memory")
    write_many(tmp_path, 40)
    memory.put(str(tmp_path), "/overview", recursive=True)
    try:
        async with opened("memory://overview", size=(80, 16), wait=False) as tui:
            table = tui.app.screen.table
            await tui.until(lambda: all(one.size for one in table.visible_items))
            assert table.items[-1].summary is None
            await tui.press("G")
            await tui.until(lambda: table.items[-1].size)
            assert table.items[20].summary is None
    finally:
        memory.rm("/overview", recursive=True)


async def test_a_configured_direction_ranks_the_overview_too(tmp_path, own_home):
    for name in ("one", "two"):
        for trial, loss in (("a", 0.25), ("b", 0.75)):
            write_trial(tmp_path / name, trial, [loss], metric="loss")
    (own_home / "config.toml").write_text('[directions]\nloss = "max"\n')
    async with opened(tmp_path, wait=False) as tui:
        await tui.until(lambda: tui.text().count("0.75  ↑ loss") == 2)


async def test_a_row_opens_only_the_trials_that_it_counts(tmp_path):
    write_trial(tmp_path, "loose", [1])
    copy_of("pbt", tmp_path)
    async with opened(tmp_path, wait=False) as tui:
        await tui.press("slash")
        await tui.enter("loose")
        await tui.press("enter")
        await tui.loaded()
        assert tui.ids == ["loose"]


def test_rows_of_one_folder_get_names_that_differ():
    rows = [Listed(Target(path="/r/x", kind=kind), "x", 1, None) for kind in ("ray", "di-engine")]
    assert [entry.name for entry in told_apart(rows)] == ["/r/x (ray)", "/r/x (di-engine)"]
