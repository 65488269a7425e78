"""Check a pickle for the few opcodes that would make the C unpickler ask for gigabytes.

Its memo is an array that grows to any index it is given, and one damaged byte can give billions.
A regular expression skips the harmless opcodes, because a loop in Python is too slow for large states.
"""

import re
import sys
from functools import cache

_PLAIN = b"\x94()012NQRabdelostu}]\x81\x85\x86\x87\x88\x89\x8f\x90\x91\x92\x93\x97\x98"
_FIXED = {1: b"hKq\x80\x82", 8: b"G\x95", 4: b"jJ\x84", 2: b"M\x83"}
_BY_LENGTH_SIZE = {1: b"\x8cCU\x8a", 4: b"XBT\x8b", 8: b"\x8d\x8e\x96"}
_COUNTED = {opcode: size for size, opcodes in _BY_LENGTH_SIZE.items() for opcode in opcodes}
# Possessive repeats are a third quicker, and had bugs before this version.
_ONCE = b"+" if sys.version_info >= (3, 11, 5) else b""
_STOP, _PUT, _LONG_PUT = b".pr"


@cache
def _harmless() -> re.Pattern[bytes]:
    def one_of(opcodes: bytes) -> bytes:
        return b"[%s]" % re.escape(opcodes)

    # Longer strings are rare, and each length adds to the time to compile.
    counted = b"|".join(re.escape(bytes([size])) + b".{%d}%s" % (size, _ONCE) for size in range(96))
    with_argument = [
        one_of(_BY_LENGTH_SIZE[1]) + b"(?:%s)" % counted,
        *(one_of(opcodes) + b"." * size for size, opcodes in _FIXED.items()),
        rb"r..[\x00-\x03]\x00",
        rb"[FILPSVg][^\n]*\n|[ci][^\n]*\n[^\n]*\n",
    ]
    plain = one_of(_PLAIN) + b"*" + _ONCE
    # The bound keeps the matcher's own stack small.
    pattern = b"%s(?:(?:%s)%s){0,256}%s" % (plain, b"|".join(with_argument), plain, _ONCE)
    return re.compile(pattern, re.DOTALL)


def is_within_bounds(data: bytes) -> bool:
    """Return whether the pickle is complete, and no index or length in it exceeds its own size."""
    skip, at = _harmless().match, 0
    while (passed := skip(data, at)) and passed.end() < len(data):
        if passed.end() > at:
            at = passed.end()
            continue
        opcode, at = data[at], at + 1
        if opcode in _COUNTED:
            at += _COUNTED[opcode] + int.from_bytes(data[at : at + _COUNTED[opcode]], "little")
        elif opcode == _LONG_PUT and int.from_bytes(data[at : at + 4], "little") <= len(data):
            at += 4
        elif opcode == _PUT:
            index, ended, _ = data[at : at + 12].partition(b"\n")
            if not (ended and index.isdigit() and int(index) <= len(data)):
                return False
            at += len(index) + 1
        else:
            return opcode == _STOP
        if at >= len(data):
            break
    return False
