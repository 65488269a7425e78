"""PBT's logs: a JSON list for each exploit.

`pbt_global.txt` has them all, by tag. `pbt_policy_<id>.txt` follows the ancestry of that trial's
weights, so only its last line is sure to be the trial's own, and gives its tag.
"""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace

from rltui.formats.encoding import as_utf8
from rltui.formats.json_text import parse_json
from rltui.model.errors import ReadError
from rltui.model.experiment import Exploit
from rltui.sources.ray_tune.layout import POLICY_PREFIX, trial_id_in
from rltui.storage import Storage, join

_GLOBAL_LOG = "pbt_global.txt"

Tagged = list[tuple[str, Exploit]]


class ExploitReader:
    def __init__(self, storage: Storage, folder: str) -> None:
        self._storage = storage
        self._folder = folder
        self._seen: dict[str, tuple[object, Tagged]] = {}

    def read(self, names: Collection[str], folders: Collection[str]) -> dict[str, tuple[Exploit, ...]]:
        """Each trial's own exploits, by its id."""
        everyone = self._log(_GLOBAL_LOG) if _GLOBAL_LOG in names else []
        ids = _ids_by_number(folders) if any(name.startswith(POLICY_PREFIX) for name in names) else {}
        exploits = {}
        for name in names:
            if name.startswith(POLICY_PREFIX) and name.endswith(".txt") and (ancestry := self._log(name)):
                own = tuple(
                    replace(exploit, donor=ids.get(exploit.donor.partition("_")[0], exploit.donor))
                    for tag, exploit in everyone or ancestry
                    if tag == ancestry[-1][0]
                )
                exploits[name.removeprefix(POLICY_PREFIX).removesuffix(".txt")] = own
        return exploits

    def _log(self, name: str) -> Tagged:
        path = join(self._folder, name)
        version, known = self._seen.get(name, (None, []))
        try:
            stat = self._storage.stat(path)
            if stat is not None and stat.size and stat.version != version:
                known = _parse(self._storage.read(path))
                self._seen[name] = stat.version, known
        except ReadError:
            pass  # the rows show each change of config as well
        return known


def _ids_by_number(folders: Collection[str]) -> dict[str, str]:
    """A tag starts with the trial's number, which follows its id in the folder's name."""
    found: dict[str, list[str]] = {}
    for name in folders:
        if trial_id := trial_id_in(name):
            found.setdefault(name.partition(f"_{trial_id}_")[2].partition("_")[0], []).append(trial_id)
    return {number: ids[0] for number, ids in found.items() if len(ids) == 1}


def _parse(content: bytes) -> Tagged:
    exploits = []
    for line in as_utf8(content).splitlines():
        try:
            tag, donor, _, resumed_at, _, config = parse_json(line)
        except (ValueError, TypeError):
            continue
        if isinstance(config, dict):
            iteration = resumed_at if isinstance(resumed_at, int) else None
            exploits.append((str(tag), Exploit(iteration, str(donor), config)))
    return exploits
