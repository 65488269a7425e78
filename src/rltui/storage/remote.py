"""Storage at a URL. Listings are cached until `forget`, and every `stat` is answered from them."""

from __future__ import annotations

import threading
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass, field
from itertools import islice

from rltui.storage.base import DEPTH_LIMIT, Entry, Item, Result, Stat, Storage
from rltui.storage.remote_clients import CONNECTIONS, Client, Listing, Page, RequestError, client_for, root_of

# After this many sibling folders were listed one by one, the rest are fetched in pages of whole trees.
_SINGLE_LISTINGS = 2
# That stops if the trees hold more objects than this each, because it would cost more than it saves.
_SMALL_TREE = 100

_storages: dict[str, RemoteStorage] = {}
_storages_lock = threading.Lock()
_worker = threading.local()


def remote_storage(url: str) -> Storage:
    """Return the shared storage for this URL's bucket or host."""
    root = root_of(url)
    with _storages_lock:
        if root not in _storages:
            _storages[root] = RemoteStorage(client_for(url))
        return _storages[root]


@dataclass
class _Cache:
    """The answers since the last `forget`. A request in flight keeps writing to the old cache."""

    listings: dict[str, Listing | None] = field(default_factory=dict)
    """None for a folder that does not exist."""
    errors: dict[str, RequestError] = field(default_factory=dict)
    outage: RequestError | None = None
    asked: Counter[str] = field(default_factory=Counter)  # How many of a folder's subfolders were asked for.
    waiting: dict[str, set[str]] = field(default_factory=dict)
    """By folder, the subfolders that threads are waiting for."""
    locks: dict[tuple[str, str], threading.Lock] = field(default_factory=dict)

    def lock(self, purpose: str, folder: str) -> threading.Lock:
        return self.locks.setdefault((purpose, folder), threading.Lock())


class RemoteStorage(Storage):
    """Safe to call from any thread."""

    remote = True
    chunk_bytes = 8 << 20

    def __init__(self, client: Client) -> None:
        self._client = client
        self._cache = _Cache()
        self._holds_large_trees: set[str] = set()
        self._counting = threading.Lock()

    def forget(self) -> None:
        self._cache = _Cache()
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
        known = self._cache.listings
        # Avoid listing the parent of the user's folder, which may be huge or forbidden.
        likely_folder = parent not in known and (path in known or "." not in name)
        if (not name or likely_folder) and ((folder := self._folder_stat(path)) or not name):
            return folder
        try:
            around = self._listing(parent)
        except RequestError as error:
            if error.kind != "denied":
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
        cache = self._cache
        content = self._request(lambda: self._client.read(path, start, length))
        # A caller that reads a file in parts uses `stat` to check that all came from one version.
        parent, name = _split(path)
        listing = cache.listings.get(parent)
        if content.stat and listing and name in listing.files and _differ(listing.files[name], content.stat):
            listing.files[name] = content.stat
        return content.data

    def each(self, work: Callable[[Item], Result], items: Iterable[Item]) -> Iterable[Result]:
        if not self._client.concurrent or getattr(_worker, "busy", False):
            return map(work, items)
        return _map_in_threads(work, iter(items))

    def files_under(self, folder: str) -> Iterator[tuple[str, Stat]]:
        folder, cache = folder.rstrip("/"), self._cache
        if self._client.lists_trees and not _knows_tree(cache, folder):
            page = self._request(lambda: self._client.tree(folder))
            cache.listings.update(_listings_in(folder, page))
        return super().files_under(folder)

    def _folder_stat(self, folder: str) -> Stat | None:
        """Return a folder's stat from its files, since an object store keeps no times for folders."""
        listing = self._listing(folder)
        if listing is None:
            return None
        modified = max((stat.modified for stat in listing.files.values()), default=0.0)
        versions = frozenset((name, stat.version) for name, stat in listing.files.items())
        return Stat(0, modified, (versions, frozenset(listing.folders)), True)

    def _listing(self, folder: str) -> Listing | None:
        cache = self._cache
        if folder in cache.listings:
            return cache.listings[folder]
        parent, name = _split(folder)
        if name and parent in cache.listings:
            around = cache.listings[parent]
            if around is None or name not in around.folders:
                return None
            self._list_siblings(cache, parent, name)
        with cache.lock("list", folder):
            if folder in cache.errors:
                raise cache.errors[folder].copy()
            if folder not in cache.listings:
                try:
                    cache.listings[folder] = self._request(lambda: self._client.listing(folder))
                except RequestError as error:
                    cache.errors[folder] = error
                    raise
            return cache.listings[folder]

    def _list_siblings(self, cache: _Cache, parent: str, name: str) -> None:
        """Cache this folder and those after it with one request, if they are being visited in turn."""
        with self._counting:
            cache.asked[parent] += 1
            if not self._client.lists_trees or cache.asked[parent] <= _SINGLE_LISTINGS:
                return
            cache.waiting.setdefault(parent, set()).add(name)
        with cache.lock("siblings", parent):
            with self._counting:
                waiting = cache.waiting[parent]
                first = min((n for n in waiting if f"{parent}/{n}" not in cache.listings), default=name)
                waiting.discard(name)
            if parent in self._holds_large_trees or f"{parent}/{name}" in cache.listings:
                return
            try:
                page = self._request(lambda: self._client.tree(parent, page_from=first))
            except RequestError as error:
                if error.kind == "outage":
                    raise
                self._holds_large_trees.add(parent)  # not every server can start in the middle
                return
            found = _listings_in(parent, page)
            found.pop(parent, None)
            for folder, listing in found.items():
                cache.listings.setdefault(folder, listing)
            trees = sum(_split(folder)[0] == parent for folder in found)
            if len(page.objects) > _SMALL_TREE * max(trees, 1):
                self._holds_large_trees.add(parent)

    def _request(self, send: Callable[[], Result]) -> Result:
        cache = self._cache
        # After an outage nothing is sent until the next `forget`, or a thousand trials would each time out.
        if cache.outage is not None:
            raise cache.outage.copy()
        try:
            return send()
        except RequestError as error:
            if error.kind == "outage":
                cache.outage = error
            raise


def _split(url: str) -> tuple[str, str]:
    """Return the parent folder and the name. A root has no name."""
    parent, _, name = url.rpartition("/")
    return (url, "") if parent.endswith(":/") or not parent else (parent, name)


def _differ(listed: Stat, read: Stat) -> bool:
    """Return whether the file changed. A listing may spell the ETag differently, so that is not enough."""
    later = read.modified - listed.modified >= 1
    return listed.size != read.size or (later and listed.version != read.version)


def _knows_tree(cache: _Cache, folder: str, depth: int = 0) -> bool:
    if folder not in cache.listings:
        return False
    listing = cache.listings[folder]
    below = listing.folders if listing and depth < DEPTH_LIMIT else ()
    return all(_knows_tree(cache, f"{folder}/{name}", depth + 1) for name in below)


def _listings_in(top: str, page: Page) -> dict[str, Listing]:
    """Return the listings of the folders under `top` whose objects are all in this page."""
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


def _map_in_threads(work: Callable[[Item], Result], items: Iterator[Item]) -> Iterator[Result]:
    """Map in batches, so that no thread works while the caller has control or after it stops early."""
    with ThreadPoolExecutor(CONNECTIONS, "rltui-remote", lambda: setattr(_worker, "busy", True)) as pool:
        while batch := list(islice(items, 4 * CONNECTIONS)):
            results = [pool.submit(work, item) for item in batch]
            wait(results)
            for result in results:
                yield result.result()
