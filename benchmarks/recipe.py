"""The service of the manual, started on the loopback address."""

import json
import os
import re
import socket
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from pathlib import Path
from typing import Any

PAGE = Path(__file__).parent.parent / "docs" / "serving.md"
Post = Callable[[str, Any], tuple[int, str]]


def write_into(folder: Path) -> None:
    """The page's first example saves the model, and its last is the service."""
    first, *_, last = re.findall(r"^```python\n(.*?)^```", PAGE.read_text("utf-8"), re.M | re.S)
    subprocess.run([sys.executable, "-c", first], cwd=folder, check=True)
    (folder / "service.py").write_text(last, encoding="utf-8")


@contextmanager
def running(folder: Path, **environment: str) -> Iterator[Post]:
    """The port is open before the service starts, so the first request waits for it."""
    with socket.create_server(("127.0.0.1", 0)) as port:
        address, fd = port.getsockname(), port.fileno()
        server = subprocess.Popen(
            [sys.executable, "-m", "uvicorn", "service:app", f"--fd={fd}", "--log-level=warning"],
            cwd=folder,
            env=os.environ | environment,
            pass_fds=[fd],
        )

    def post(path: str, body: Any) -> tuple[int, str]:
        with closing(HTTPConnection(*address, timeout=300)) as connection:
            connection.request("POST", path, json.dumps(body), {"Content-Type": "application/json"})
            response = connection.getresponse()
            return response.status, response.read().decode()

    with server:
        try:
            yield post
        finally:
            server.terminate()
