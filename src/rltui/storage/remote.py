"""Storage at a URL. Listings are remembered until `forget`, and answer every `stat`."""

from __future__ import annotations

import threading
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from itertools import islice

from rltui.storage.base import DEPTH_LIMIT, Entry, Item, Result, Stat, Storage
from rltui.storage.remote_clients import CONNECTIONS, Client, Failure, Listing, Page, client_for, root_of

_PAUSES = (0.2, 1.0)
"""Seconds before each retry."""
# Once this many folders side by side were listed, their neighbours come in pages of whole trees,
_SINGLE_LISTINGS = 2
# unless the trees prove to hold more objects than this each, which would cost more than it saves.
_SMALL_TREE = 100

_storages: dict[str, RemoteStorage] = {}
_storages_lock = threading.Lock()
_worker = threading.local()


def remote_storage(url: str) -> Storage:
    """The one storage of this URL's bucket or host."""
    root = root_of(url)
    with _storages_lock:
        if root not in _storages:
            _storages[root] = RemoteStorage(client_for(url))
        return _storages[root]


@dataclass
class _Memory:
    """What was learnt since the last `forget`. A request under way keeps writing to the old one."""

    listings: dict[str, Listing | None] = field(default_factory=dict)
    """None for a folder that is not there."""
    refusals: dict[str, Failure] = field(default_factory=dict)
    outage: Failure | None = None
    asked: Counter[str] = field(default_factory=Counter)
    """How many of a folder's subfolders were asked for."""
    waiting: dict[str, set[str]] = field(default_factory=dict)
    locks: dict[tuple[str, str], threading.Lock] = field(default_factory=dict)

    def lock(self, purpose: str, folder: str) -> threading.Lock:
        return self.locks.setdefault((purpose, folder), threading.Lock())


class RemoteStorage(Storage):
    """Any thread may call it."""

    remote = True

    def __init__(self, client: Client) -> None:
        self._client = client
        self._memory = _Memory()
        self._holds_large_trees: set[str] = set()
        self._counting = threading.Lock()

    def forget(self) -> None:
        self._memory = _Memory()
        self._client.forget()

    def entries(self, folder: str) -> list[Entry]:
        listing = self._listing(folder.rstrip("/"))
        if listing is None:
            return []
        files = [Entry(name, False) for name in listing.files if name not in listing.folders]
        return sorted([*files, *(Entry(name, True) for name in listing.folders)])

    def stat(self, path: str) -> Stat | None:
        path = path.rstrip("/")
        parent, name = _split(path)
        known = self._memory.listings
        # The folder above the one that the user named may be huge, or closed to them.
        likely_folder = parent not in known and (path in known or "." not in name)
        if (not name or likely_folder) and ((folder := self._folder_stat(path)) or not name):
            return folder
        try:
            around = self._listing(parent)
        except Failure as failure:
            if failure.kind != "denied":
                raise
            if folder := self._folder_stat(path):
                return folder
            raise
        if around is None:
            return None
        return self._folder_stat(path) if name in around.folders else around.files.get(name)

    def read(self, path: str, start: int = 0, length: int | None = None) -> bytes:
        if length == 0:
            return b""
        memory = self._memory
        content = self._request(lambda: self._client.read(path, start, length))
        # Whoever reads a file in parts asks `stat` whether they belong together.
        parent, name = _split(path)
        listing = memory.listings.get(parent)
        if content.stat and listing and name in listing.files and _differ(listing.files[name], content.stat):
            listing.files[name] = content.stat
        return content.data

    def each(self, work: Callable[[Item], Result], items: Iterable[Item]) -> Iterable[Result]:
        if not self._client.concurrent or getattr(_worker, "busy", False):
            return map(work, items)
        return _side_by_side(work, iter(items))

    def files_under(self, folder: str) -> Iterator[tuple[str, Stat]]:
        folder, memory = folder.rstrip("/"), self._memory
        if self._client.lists_trees and not _knows_tree(memory, folder):
            page = self._request(lambda: self._client.tree(folder))
            memory.listings.update(_listings_in(folder, page))
        return super().files_under(folder)

    def _folder_stat(self, folder: str) -> Stat | None:
        """An object store keeps no times for folders, so those of the files in it stand in."""
        listing = self._listing(folder)
        if listing is None:
            return None
        modified = max((stat.modified for stat in listing.files.values()), default=0.0)
        versions = frozenset((name, stat.version) for name, stat in listing.files.items())
        return Stat(0, modified, (versions, frozenset(listing.folders)), True)

    def _listing(self, folder: str) -> Listing | None:
        memory = self._memory
        if folder in memory.listings:
            return memory.listings[folder]
        parent, name = _split(folder)
        if name and parent in memory.listings:
            around = memory.listings[parent]
            if around is None or name not in around.folders:
                return None
            self._list_neighbours(memory, parent, name)
        with memory.lock("list", folder):
            if folder in memory.refusals:
                raise memory.refusals[folder].again()
            if folder not in memory.listings:
                try:
                    memory.listings[folder] = self._request(lambda: self._client.listing(folder))
                except Failure as failure:
                    memory.refusals[folder] = failure
                    raise
            return memory.listings[folder]

    def _list_neighbours(self, memory: _Memory, parent: str, name: str) -> None:
        """Learn this folder and those after it in one request, if they are being visited in turn."""
        with self._counting:
            memory.asked[parent] += 1
            if not self._client.lists_trees or memory.asked[parent] <= _SINGLE_LISTINGS:
                return
            memory.waiting.setdefault(parent, set()).add(name)
        with memory.lock("neighbours", parent):
            with self._counting:
                waiting = memory.waiting[parent]
                first = min((n for n in waiting if f"{parent}/{n}" not in memory.listings), default=name)
                waiting.discard(name)
            if parent in self._holds_large_trees or f"{parent}/{name}" in memory.listings:
                return
            try:
                page = self._request(lambda: self._client.tree(parent, page_from=first))
            except Failure as failure:
                if failure.kind == "outage":
                    raise
                self._holds_large_trees.add(parent)  # not every server can start in the middle
                return
            found = _listings_in(parent, page)
            found.pop(parent, None)
            for folder, listing in found.items():
                memory.listings.setdefault(folder, listing)
            trees = sum(_split(folder)[0] == parent for folder in found)
            if len(page.objects) > _SMALL_TREE * max(trees, 1):
                self._holds_large_trees.add(parent)

    def _request(self, send: Callable[[], Result]) -> Result:
        memory, pauses = self._memory, list(_PAUSES)
        # After an outage nothing is sent until the next look, or a thousand trials would each wait.
        while memory.outage is None:
            try:
                return send()
            except Failure as failure:
                if failure.kind not in ("outage", "passing"):
                    raise
                if pauses:
                    time.sleep(pauses.pop(0))
                elif failure.kind == "outage":
                    memory.outage = failure
                else:
                    raise
        raise memory.outage.again()


def _split(url: str) -> tuple[str, str]:
    """The folder above and the name; a root has no name."""
    parent, _, name = url.rpartition("/")
    return (url, "") if parent.endswith(":/") or not parent else (parent, name)


def _differ(listed: Stat, read: Stat) -> bool:
    """A server may spell an ETag otherwise in a listing, so that alone proves nothing."""
    later = read.modified - listed.modified >= 1
    return listed.size != read.size or (later and listed.version != read.version)


def _knows_tree(memory: _Memory, folder: str, depth: int = 0) -> bool:
    if folder not in memory.listings:
        return False
    listing = memory.listings[folder]
    below = listing.folders if listing and depth < DEPTH_LIMIT else ()
    return all(_knows_tree(memory, f"{folder}/{name}", depth + 1) for name in below)


def _listings_in(top: str, page: Page) -> dict[str, Listing]:
    """The folders that this page of the objects under `top` holds whole."""
    found: dict[str, Listing] = {}
    holding_last: list[str] = []
    for key, stat in page.objects:
        *folders, name = key.split("/")
        holding_last = [top]
        for part in folders:
            found.setdefault(holding_last[-1], Listing()).add_folder(part)
            holding_last.append(f"{holding_last[-1]}/{part}")
        found.setdefault(holding_last[-1], Listing()).add_file(name, stat)
    if page.cut_short:
        for folder in holding_last:
            del found[folder]
    return found


def _side_by_side(work: Callable[[Item], Result], items: Iterator[Item]) -> Iterator[Result]:
    """In batches, so that no work goes on while the caller has control, or after it stopped early."""
    with ThreadPoolExecutor(CONNECTIONS, "rltui-remote", lambda: setattr(_worker, "busy", True)) as pool:
        while batch := list(islice(items, 4 * CONNECTIONS)):
            results = [pool.submit(work, item) for item in batch]
            for result in results:
                result.exception()
            for result in results:
                yield result.result()
