"""A real S3 server on loopback, and a proxy in front of it that counts requests and can fail them."""

import http.client
import json
import os
import shutil
import socket
import subprocess
import threading
import time
from contextlib import ExitStack, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

KEY, SECRET = "rltui-test-key", "rltui-test-secret"


def find_weed():
    installed = sorted(Path(__file__).parents[2].glob(".tools/*/bin/weed"))
    return shutil.which("weed") or (str(installed[0]) if installed else None)


def free_ports(count):
    with ExitStack() as stack:
        return [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)
        ]


def aws_settings(endpoint):
    """Variables that point every S3 client at this server, and at nothing else."""
    return {
        "AWS_ENDPOINT_URL": endpoint,
        "AWS_ACCESS_KEY_ID": KEY,
        "AWS_SECRET_ACCESS_KEY": SECRET,
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "no_proxy": "127.0.0.1",
    }


def writer_for(endpoint):
    import s3fs

    return s3fs.S3FileSystem(
        key=KEY,
        secret=SECRET,
        endpoint_url=endpoint,
        client_kwargs={"region_name": "us-east-1"},
        config_kwargs={"proxies": {}},
        use_listings_cache=False,
    )


@contextmanager
def running_server(weed):
    """Gives the endpoint of a SeaweedFS that has the empty bucket `runs`."""
    services = [
        f"{name}.port{kind}" for name in ("s3", "master", "volume", "filer") for kind in ("", ".grpc")
    ]
    ports = dict(zip(services, free_ports(len(services)), strict=True))
    identity = {
        "name": "test",
        "credentials": [{"accessKey": KEY, "secretKey": SECRET}],
        "actions": ["Admin", "Read", "Write", "List", "Tagging"],
    }
    with TemporaryDirectory(prefix="weed") as folder, open(f"{folder}/log", "w") as log:
        Path(folder, "s3.json").write_text(json.dumps({"identities": [identity]}))
        options = [
            "server",
            "-dir=.",
            "-ip=127.0.0.1",
            "-ip.bind=127.0.0.1",
            "-master.telemetry=false",
            "-volume.max=32",
            "-master.volumeSizeLimitMB=64",
            "-volume.minFreeSpace=0",
            "-s3",
            "-s3.port.iceberg=0",
            "-s3.config=s3.json",
        ]
        options += [f"-{name}={port}" for name, port in ports.items()]
        options += [f"-{name}.localSocket={folder}/{name}.sock" for name in ("s3", "filer")]
        server = subprocess.Popen([weed, *options], cwd=folder, stdout=log, stderr=log)
        try:
            endpoint = f"http://127.0.0.1:{ports['s3.port']}"
            _wait_until_writable(server, endpoint, Path(log.name))
            yield endpoint
        finally:
            server.kill()  # it takes half a minute to stop politely
            server.wait()


def _wait_until_writable(server, endpoint, log):
    deadline, files = time.monotonic() + 120, writer_for(endpoint)
    while True:
        try:
            if not files.exists("runs"):
                files.mkdir("runs")
            files.pipe("runs/ready", b"ready")
            files.rm_file("runs/ready")
            return
        except Exception as error:
            if server.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"SeaweedFS did not start:\n{log.read_text()[-2000:]}") from error
            time.sleep(0.2)


class Request(NamedTuple):
    path: str
    size: int
    """The bytes in the body of its answer."""

    @property
    def is_listing(self):
        return "list-type=" in self.path


class Proxy(ThreadingHTTPServer):
    request_queue_size = 64

    def __init__(self, endpoint):
        super().__init__(("127.0.0.1", 0), _Forwarder)
        self.target = endpoint.removeprefix("http://")
        self.endpoint = f"http://127.0.0.1:{self.server_port}"
        self.requests = []
        self.body_limit = None
        """The number of bytes after which each answer breaks off."""
        self.interfere = lambda path: None
        """May return a status and an S3 error code to answer with."""
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def handle_error(self, *_):
        """A client that timed out has hung up."""


class _Forwarder(BaseHTTPRequestHandler):
    def do_GET(self):
        if fault := self.server.interfere(self.path):
            status, body = fault[0], f"<Error><Code>{fault[1]}</Code></Error>".encode()
            headers = [("Content-Length", str(len(body)))]
        else:
            connection = http.client.HTTPConnection(self.server.target)
            connection.request(self.command, self.path, headers=dict(self.headers))
            answer = connection.getresponse()
            status, body, headers = answer.status, answer.read(), answer.getheaders()
            connection.close()
        self.server.requests.append(Request(self.path, len(body)))
        self.send_response_only(status)
        for name, value in headers:
            if name.lower() != "transfer-encoding":
                self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body[: self.server.body_limit])

    do_HEAD = do_GET

    def log_message(self, *_):
        pass
