"""Send single requests to S3 and other fsspec file systems, and explain their failures."""

from __future__ import annotations

import logging
import os
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial
from typing import Any, Literal, NamedTuple

from rltui.model import ReadError
from rltui.storage.base import Stat

CONNECTIONS = 16
_S3_SETTINGS = {
    "connect_timeout": 5.0,
    "read_timeout": 15.0,
    "max_pool_connections": CONNECTIONS,
    "retries": {"mode": "standard", "total_max_attempts": 3},
}
_REQUEST_TIMEOUT = 120.0
_S3_SCHEMES = ("s3", "s3a")
_EXTRAS = {"s3": "s3", "s3a": "s3", "gs": "gcs", "gcs": "gcs"}
_PASSWORD = re.compile(r"[^/:]*:(?!\d+/)[^@]*@")
_QUERY = re.compile(r"\?\w+=\S*")
_SECRET_NAME = re.compile("SECRET|TOKEN|PASSWORD|_KEY|CONNECTION_STRING")
_NO_NAMES = ("", ".", "..")  # A key may hold these, but a download must never follow them.

Kind = Literal["denied", "outage", "other"]


class RequestError(ReadError):
    """A request failed. An `outage` means that the whole server is out of reach."""

    def __init__(self, cause: str, advice: str = "", kind: Kind = "other") -> None:
        super().__init__(cause, advice)
        self.kind = kind

    def copy(self) -> RequestError:
        return RequestError(self.cause, self.advice, self.kind)


@dataclass
class Listing:
    files: dict[str, Stat] = field(default_factory=dict)
    folders: set[str] = field(default_factory=set)

    def add_file(self, name: str, stat: Stat) -> None:
        if name not in _NO_NAMES:
            self.files[name] = stat

    def add_folder(self, name: str) -> None:
        if name not in _NO_NAMES:
            self.folders.add(name)


class Page(NamedTuple):
    objects: list[tuple[str, Stat]]
    """Each with its key within the folder. The keys of one subfolder are adjacent."""
    cut_short: bool


class Content(NamedTuple):
    data: bytes
    stat: Stat | None = None
    """Of the version that was read, if the server reports it."""


def root_of(url: str) -> str:
    """Return the scheme with the bucket or host. Refuse a URL with a secret: paths are shown and saved."""
    scheme, _, rest = url.partition("://")
    host = rest.partition("/")[0]
    if _PASSWORD.match(rest) or _QUERY.search(rest) or (scheme in _S3_SCHEMES and "@" in host):
        settings = (
            "AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and AWS_ENDPOINT_URL, or FSSPEC_S3_ANON=true"
            if scheme in _S3_SCHEMES
            else f"fsspec's FSSPEC_{scheme.upper()}_<OPTION> variables"
        )
        raise ReadError(
            f"The {scheme}:// URL holds credentials or options, which would show in every path.",
            f"Leave them out, and set {settings}.",
        )
    return f"{scheme}://{host}"


def client_for(url: str) -> Client:
    scheme = url.partition("://")[0]
    try:
        import fsspec

        if scheme not in fsspec.available_protocols() and scheme not in fsspec.registry:
            raise ReadError(f"{scheme}:// is not a known kind of storage.", "Use s3://, gs:// or a path.")
        return S3Client(url) if scheme in _S3_SCHEMES else Client(fsspec.core.url_to_fs(url)[0])
    except ImportError as error:
        extra = _EXTRAS.get(scheme, "remote" if error.name == "fsspec" else None)
        advice = f"Run: pip install 'rltui[{extra}]'" if extra else _without_secrets(error)
        raise ReadError(f"Reading {scheme}:// needs a package that is not installed.", advice) from None
    except ReadError:
        raise
    except Exception as error:  # each file system has errors of its own
        cause = f"Cannot connect to {root_of(url)}: {_without_secrets(error)}."
        raise ReadError(cause, "Check the URL, the network and your credentials.") from None


class Client:
    """Any fsspec file system. Its methods raise only `RequestError`."""

    lists_trees = False

    def __init__(self, files: Any) -> None:
        self._files = files
        # The others, such as FTP, talk over a single connection.
        self.concurrent: bool = files.async_impl
        self._lock = nullcontext() if self.concurrent else threading.Lock()
        self._limits = {"timeout": _REQUEST_TIMEOUT} if self.concurrent else {}
        self._ignores_ranges: bool | None = None

    def forget(self) -> None:
        self._files.invalidate_cache()

    def listing(self, folder: str) -> Listing | None:
        with self._explained(folder), self._lock:
            path = _path_in(folder if folder.count("/") > 1 else f"{folder}//")
            try:
                found = self._files.ls(path, detail=True, **self._limits)
            except (FileNotFoundError, NotADirectoryError):
                return None
            listing = Listing()
            for details in found:
                child = details["name"].rstrip("/")
                if child.lstrip("/") == path.strip("/"):
                    if details["type"] != "directory" and not details["name"].endswith("/"):
                        return None  # a file lists as itself
                elif details["type"] == "directory":
                    listing.add_folder(child.rpartition("/")[2])
                else:
                    if details.get("size") is None:
                        details = self._files.info(child, **self._limits)
                    listing.add_file(child.rpartition("/")[2], _stat_from(details))
            return listing

    def tree(self, folder: str, page_from: str | None = None) -> Page:
        """Return every object at any depth, or one page of them that starts at a subfolder."""
        raise NotImplementedError

    def read(self, url: str, start: int, length: int | None) -> Content:
        with self._explained(url), self._lock:
            try:
                return self._fetch(url, start, None if length is None else start + length)
            except FileNotFoundError:
                return Content(b"")
            except Exception as error:
                if getattr(error, "status", None) == 416 or _code_of(error) in (416, "InvalidRange"):
                    return Content(b"")  # the file ends before `start`
                raise

    def _fetch(self, url: str, start: int, end: int | None) -> Content:
        from fsspec.implementations.arrow import ArrowFSWrapper

        if isinstance(self._files, ArrowFSWrapper):
            # On hdfs://, `cat_file` ignores the range in older releases, and a read past the end fails.
            if start >= self._files.size(_path_in(url)):
                return Content(b"")
            with self._files.open(_path_in(url), "rb") as file:
                file.seek(start)
                return Content(bytes(file.read(None if end is None else end - start)))
        cat = partial(self._files.cat_file, _path_in(url), **self._limits)
        # A web server may answer a range with the whole file, and fsspec passes that on.
        if self._ignores_ranges is None and start and url.startswith(("http://", "https://")):
            self._ignores_ranges = len(cat(start=0, end=1)) > 1
        data = cat()[start:] if self._ignores_ranges else cat(start=start, end=end)
        return Content(bytes(data if end is None else data[: end - start]))

    @contextmanager
    def _explained(self, url: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # each file system has errors of its own
            failure = self._failure(url, error)
            logging.getLogger(__name__).debug("%s: %s", type(error).__name__, failure.cause)
            raise failure from None

    def _failure(self, url: str, error: Exception) -> RequestError:
        cause = f"Cannot read {url}: {_without_secrets(error)}."
        if isinstance(error, PermissionError) or _code_of(error) in (401, 403):
            return RequestError(cause, "Check your credentials and what they allow.", "denied")
        if isinstance(error, (ConnectionError, TimeoutError)) or "Timeout" in type(error).__name__:
            return RequestError(cause, "Check the network and the server.", "outage")
        return RequestError(cause, "Check the URL, or try again.")


class S3Client(Client):
    lists_trees = True

    def __init__(self, url: str) -> None:
        import fsspec

        if root_of(url).endswith("://"):
            raise ReadError(f"{url} names no bucket.", "Give s3://BUCKET/FOLDER.")
        settings = _S3_SETTINGS | fsspec.config.conf.get("s3", {}).get("config_kwargs", {})
        super().__init__(fsspec.filesystem("s3", config_kwargs=settings, skip_instance_cache=True))
        self._files.retries = 1  # botocore retries, and s3fs would multiply its attempts

    def listing(self, folder: str) -> Listing | None:
        listing, exists = Listing(), folder == root_of(folder)
        with self._explained(folder):
            for prefix, page in self._pages(folder, Delimiter="/"):
                for common in page.get("CommonPrefixes", ()):
                    listing.add_folder(common["Prefix"][len(prefix) : -1])
                for name, stat in _objects_in(page, prefix):
                    # Some servers list an empty folder as a key.
                    listing.add_folder(name[:-1]) if name.endswith("/") else listing.add_file(name, stat)
                exists = exists or bool(page.get("CommonPrefixes") or page.get("Contents"))
        return listing if exists else None

    def tree(self, folder: str, page_from: str | None = None) -> Page:
        objects: list[tuple[str, Stat]] = []
        with self._explained(folder):
            for prefix, page in self._pages(folder, after=page_from and _just_before(page_from)):
                objects += _objects_in(page, prefix)
                if page_from is not None:
                    return Page(objects, bool(page.get("IsTruncated")))
        return Page(objects, False)

    def _fetch(self, url: str, start: int, end: int | None) -> Content:
        """Read with `get_object`, because `cat_file` does not report which version it read."""
        from fsspec.asyn import sync

        bucket, _, key = url.partition("://")[2].partition("/")
        span = f"bytes={start}-{'' if end is None else end - 1}"
        answer = self._files.call_s3("get_object", Bucket=bucket, Key=key, Range=span)
        try:
            data = sync(self._files.loop, answer["Body"].read)
        finally:
            self._files.loop.call_soon_threadsafe(answer["Body"].close)
        size = answer.get("ContentRange", "").rpartition("/")[2]
        return Content(data, _stat_from({**answer, "size": size}) if size.isdigit() else None)

    def _pages(self, folder: str, after: str | None = None, **query: str) -> Iterator[tuple[str, Any]]:
        bucket, _, prefix = f"{folder}/".partition("://")[2].partition("/")
        if after is not None:
            query["StartAfter"] = prefix + after
        while True:
            page = self._files.call_s3("list_objects_v2", Bucket=bucket, Prefix=prefix, **query)
            yield prefix, page
            if not page.get("IsTruncated"):
                return
            if page["NextContinuationToken"] == query.get("ContinuationToken"):
                raise ValueError("the server repeats a page of the listing")
            query["ContinuationToken"] = page["NextContinuationToken"]

    def _failure(self, url: str, error: Exception) -> RequestError:
        code, bucket = _code_of(error), root_of(url)
        kinds = {kind.__name__ for kind in type(error).__mro__}
        if kinds & {"NoCredentialsError", "PartialCredentialsError"}:
            return RequestError(
                f"No credentials were found for {bucket}.",
                "Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE; "
                "for a public bucket, FSSPEC_S3_ANON=true.",
            )
        if kinds & {"ConnectionError", "HTTPClientError", "TimeoutError", "ClientConnectionError"}:
            return RequestError(
                f"Cannot reach {bucket} at {self._endpoint()}: {_connection_fault(kinds)}.",
                "Check the network, and AWS_ENDPOINT_URL if the server is your own.",
                "outage",
            )
        if code == "NoSuchBucket":
            cause = f"There is no bucket {bucket} at {self._endpoint()}."
            return RequestError(cause, "Check its name, and AWS_ENDPOINT_URL if the server is your own.")
        if code in _REFUSALS:
            return RequestError(f"{self._endpoint()} refuses {_REFUSALS[code][0]}.", _REFUSALS[code][1])
        if isinstance(error, PermissionError):
            advice = "Check that your credentials allow s3:ListBucket and s3:GetObject there."
            return RequestError(f"Access to {url} is denied ({code}).", advice, "denied")
        if "ParamValidationError" in kinds:
            return RequestError(f"{bucket} is not a valid bucket name.", "Give s3://BUCKET/FOLDER.")
        if code is None and kinds & {"BotoCoreError", "ValueError"} and "IncompleteReadError" not in kinds:
            return RequestError(f"Cannot read {url}: {_without_secrets(error)}.", "Check your AWS settings.")
        # A server's own message may quote the request, so only its code is shown.
        reason = _without_secrets(error) if code is None else f"the server answers {code}"
        return RequestError(f"Cannot read {url}: {reason}.", "Check the server, or try again.")

    def _endpoint(self) -> str:
        try:
            return re.sub(r"//.*@", "//", self._files.s3.meta.endpoint_url)
        except Exception:  # the settings themselves may be at fault
            return "the S3 server"


_RENEW = ("the session token, which is wrong or has expired", "Log in again, or renew AWS_SESSION_TOKEN.")
_REFUSALS = {
    "SignatureDoesNotMatch": ("the secret key", "Check AWS_SECRET_ACCESS_KEY, or your AWS profile."),
    "InvalidAccessKeyId": ("the access key id", "Check AWS_ACCESS_KEY_ID, or your AWS profile."),
    "RequestTimeTooSkewed": ("requests with this machine's time", "Set the clock right."),
    "ExpiredToken": _RENEW,
    "InvalidToken": _RENEW,
}


def _path_in(url: str) -> str:
    """Return the path that a URL has within its file system."""
    from fsspec.core import strip_protocol

    return str(strip_protocol(url))


def _just_before(name: str) -> str:
    """Return a key that sorts just before a folder, to start a listing after.

    Given the folder's own name, Amazon includes that folder and SeaweedFS does not. The key must hold no
    slash, or the page could start in the middle of another folder.
    """
    return name[:-1] + (f"{chr(ord(name[-1]) - 1)}~" if "0" < name[-1] <= "~" else "")


def _connection_fault(kinds: set[str]) -> str:
    if "SSLError" in kinds:
        return "no secure connection could be made"
    return "it does not answer" if any("Timeout" in kind for kind in kinds) else "the connection failed"


def _code_of(error: Exception) -> Any:
    """Return S3's name for an error, or another server's HTTP status."""
    response = getattr(error.__cause__, "response", None)
    if isinstance(response, dict):
        return response.get("Error", {}).get("Code")
    return getattr(error, "code", None)


def _objects_in(page: Any, prefix: str) -> Iterator[tuple[str, Stat]]:
    for found in page.get("Contents", ()):
        yield found["Key"][len(prefix) :], _stat_from({**found, "size": found["Size"]})


def _stat_from(details: dict[str, Any]) -> Stat:
    def first(*names: str) -> Any:
        return next((details[name] for name in names if details.get(name) is not None), None)

    size = int(details["size"] or 0)
    written = first("LastModified", "mtime", "last_modified", "updated", "modify", "created")
    if isinstance(written, datetime):
        written = written.timestamp()
    # Ray uploads unchanged files again every few seconds: their time changes, and their ETag does not.
    version = first("ETag", "md5Hash", "etag") or written
    return Stat(size, float(written) if isinstance(written, (int, float)) else 0.0, (version, size), False)


def _without_secrets(error: Exception) -> str:
    message = " ".join(str(error).split()) or type(error).__name__
    for name, value in os.environ.items():
        if len(value) >= 6 and _SECRET_NAME.search(name.upper()):
            message = message.replace(value, "***")
    return re.sub(r"//[^/\s]*@", "//", _QUERY.sub("", message))[:200].rstrip(".")
