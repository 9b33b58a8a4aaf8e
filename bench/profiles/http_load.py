"""A load generator for /run_code: one thread on raw sockets, to leave the CPUs to the server."""

import contextlib
import json
import math
import re
import selectors
import socket
import time
from dataclasses import dataclass, field

from .timing import one_line

SILENCE_SECONDS = 60
CONTENT_LENGTH = re.compile(rb"(?i)\r\ncontent-length: *(\d+)")


@dataclass
class Tally:
    sent: int = 0
    # Answered with success, but with some other output.
    mixed_up: int = 0
    # Of the correct answers.
    latencies_ms: list[float] = field(default_factory=list)
    seconds: float = 0
    last_problem: str = ""

    @property
    def lost(self) -> int:
        return self.sent - len(self.latencies_ms) - self.mixed_up


class Connection:
    def __init__(self, port: int) -> None:
        self.socket = socket.create_connection(("127.0.0.1", port))
        self.received = b""
        self.expected = ""
        self.sent_at = 0.0

    def send(self) -> None:
        code, self.expected = one_line()
        body = json.dumps({"language": "python", "code": code})
        request = (
            "POST /run_code HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
            f"Content-Length: {len(body)}\r\n\r\n{body}"
        )
        self.received = b""
        self.sent_at = time.perf_counter()
        self.socket.sendall(request.encode())

    def receive(self, tally: Tally) -> bool:
        """Read what has come. True once the answer is whole, and counted."""
        if not (part := self.socket.recv(65536)):
            raise ConnectionResetError("the server closed the connection")
        self.received += part
        head, _, body = self.received.partition(b"\r\n\r\n")
        length = CONTENT_LENGTH.search(head)
        if not length or not body or len(body) < int(length[1]):
            return False
        latency_ms = (time.perf_counter() - self.sent_at) * 1e3
        answer = json.loads(body) if head.startswith(b"HTTP/1.1 200 ") else {}
        if answer.get("status") == "Success" and answer["run_result"]["stdout"] == self.expected:
            tally.latencies_ms.append(latency_ms)
        else:
            tally.mixed_up += answer.get("status") == "Success"
            tally.last_problem = f"{head.splitlines()[0]!r} {body[:200]!r}"
        return True


def generate(
    port: int, connections: int, *, requests: float = math.inf, seconds: float = math.inf
) -> Tally:
    """Keep a request open on each connection, until `requests` are sent or `seconds` pass."""
    tally = Tally()
    with contextlib.ExitStack() as stack, selectors.DefaultSelector() as selector:

        def advance(connection: Connection) -> None:
            if tally.sent < requests and time.perf_counter() - started < seconds:
                tally.sent += 1
                connection.send()
            else:
                selector.unregister(connection.socket)

        for _ in range(connections):
            connection = Connection(port)
            stack.enter_context(connection.socket)
            selector.register(connection.socket, selectors.EVENT_READ, connection)
        started = time.perf_counter()
        for key in list(selector.get_map().values()):
            advance(key.data)
        while selector.get_map() and (ready := selector.select(SILENCE_SECONDS)):
            for key, _ in ready:
                try:
                    if key.data.receive(tally):
                        advance(key.data)
                except ConnectionError as error:
                    tally.last_problem = str(error)
                    selector.unregister(key.fileobj)
        tally.seconds = time.perf_counter() - started
    return tally
