"""Read PBT's logs, which have a JSON list for each exploit.

`pbt_global.txt` has all exploits, by trial tag. `pbt_policy_<id>.txt` follows the ancestry of that trial's
weights, so only its last line is certain to be the trial's own. That line gives the trial's tag.
"""

from collections.abc import Collection

from rltui.formats.json_text import parse_json
from rltui.formats.text import decode
from rltui.model import Exploit
from rltui.sources.ray_tune.cached_file import CachedFile
from rltui.sources.ray_tune.layout import POLICY_PREFIX, trial_id_in
from rltui.storage import Entry, join

_GLOBAL_LOG = "pbt_global.txt"

Tagged = list[tuple[str, Exploit]]


class ExploitReader:
    def __init__(self, folder: str) -> None:
        self._folder = folder
        self._logs: dict[str, CachedFile[Tagged]] = {}

    def read(self, entries: Collection[Entry]) -> dict[str, tuple[Exploit, ...]]:
        """Return each trial's own exploits, by trial id."""
        names = [name for name, _ in entries if name.startswith(POLICY_PREFIX) and name.endswith(".txt")]
        if not names:
            return {}
        everyone = self._log(_GLOBAL_LOG)
        ids = _ids_by_number([name for name, is_folder in entries if is_folder])
        return {
            name.removeprefix(POLICY_PREFIX).removesuffix(".txt"): tuple(
                exploit._replace(donor=ids.get(exploit.donor.partition("_")[0], exploit.donor))
                for tag, exploit in everyone or ancestry
                if tag == ancestry[-1][0]
            )
            for name in names
            if (ancestry := self._log(name))
        }

    def _log(self, name: str) -> Tagged:
        # An unreadable log is not reported, since the rows show each change of config too.
        return self._logs.setdefault(name, CachedFile(join(self._folder, name), _parse)).read() or []


def _ids_by_number(folders: Collection[str]) -> dict[str, str]:
    """Map the number that starts a tag to the trial's id, which precedes it in the folder's name."""
    found: dict[str, list[str]] = {}
    for name in folders:
        if trial_id := trial_id_in(name):
            found.setdefault(name.partition(f"_{trial_id}_")[2].partition("_")[0], []).append(trial_id)
    return {number: ids[0] for number, ids in found.items() if len(ids) == 1}


def _parse(content: bytes) -> Tagged:
    exploits = []
    for line in decode(content).encode().splitlines():
        try:
            tag, donor, _, resumed_at, _, config = parse_json(line)
        except (ValueError, TypeError):
            continue
        if isinstance(config, dict):
            iteration = resumed_at if isinstance(resumed_at, int) else None
            exploits.append((str(tag), Exploit(iteration, str(donor), config)))
    return exploits
