"""Text as people save it: UTF-8, with or without a BOM, UTF-16 from PowerShell, or Windows-1252."""

import codecs

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


def wide_encoding(head: bytes) -> str | None:
    """The encoding of a file that starts so, if it is not a superset of ASCII."""
    for mark, encoding in _MARKS:
        if head.startswith(mark):
            return encoding
    if len(head) >= 4 and head[0] and head[2] and not head[1] and not head[3]:
        return "utf-16-le"
    if len(head) >= 4 and head[1] and head[3] and not head[0] and not head[2]:
        return "utf-16-be"
    return None


def as_utf8(content: bytes) -> bytes:
    """A whole file without its BOM, transcoded if it is wide. A cut last character is dropped."""
    if encoding := wide_encoding(content[:4]):
        content = codecs.getincrementaldecoder(encoding)("replace").decode(content).encode()
    return content.removeprefix(codecs.BOM_UTF8)


def decoded(content: bytes) -> str:
    try:
        return content.decode()
    except UnicodeDecodeError as error:
        cut_short = error.end == len(content) and error.reason.startswith("unexpected end")
        return content.decode("utf-8" if cut_short else "cp1252", "replace")
