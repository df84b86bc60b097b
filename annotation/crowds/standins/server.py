"""What both stand-ins share: a loopback server, faults on demand, and a ledger."""

import json
import random
import secrets
import threading
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from email.message import Message
from enum import StrEnum
from html import escape
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Self
from urllib.parse import parse_qsl, urlsplit

_STYLE = (
    "body{font:15px/1.5 system-ui;margin:0}header{background:#4a3200;color:#fff;padding:8px 20px}"
    "main{padding:8px 20px}td,th{padding:4px 20px 4px 0;text-align:left}"
    "iframe{width:100%;height:calc(100vh - 120px);border:1px solid #999}header a{color:inherit}"
)


class Fault(StrEnum):
    THROTTLE = "throttle"
    ERROR = "error"  # before acting
    LOST_REPLY = "lost_reply"  # after acting
    LATE_ERROR = "late_error"  # after acting


@dataclass(frozen=True)
class Request:
    method: str
    path: str
    query: dict[str, str]
    headers: Message
    body: bytes

    def json(self) -> Any:
        return json.loads(self.body or b"{}")


@dataclass(frozen=True)
class Response:
    status: int
    body: str = ""
    headers: dict[str, str] = field(default_factory=dict)


class Refusal(Exception):  # noqa: N818
    def __init__(self, message: str, code: str = "", status: int = 400) -> None:
        super().__init__(message)
        self.code, self.status = code, status


def require(condition: object, message: str, code: str = "", status: int = 400) -> None:
    if not condition:
        raise Refusal(message, code, status)


@dataclass(frozen=True)
class Entry:
    sitting: str
    kind: str  # "reward" or "bonus"
    amount: int
    fee: int


class StandIn:
    name: str

    def __init__(self, seed: int = 0, balance: int = 1_000_000) -> None:
        self.address = ""
        self.key = secrets.token_hex(10)  # the only one that it accepts
        self.balance = balance
        self.page_size = 100  # the most that a list returns at once
        self.ledger: list[Entry] = []
        self.finished: set[str] = set()  # sittings that workers have submitted
        self.fault_rate = 0.0
        # By operation: what its next calls meet, and what to do once one has acted.
        self.planned: defaultdict[str, list[Fault]] = defaultdict(list)
        self.after: dict[str, Callable[[], object]] = {}
        self.faults: Counter[Fault] = Counter()
        self.calls: Counter[str] = Counter()
        self.lock = threading.RLock()
        self._rng = random.Random(seed)

    def settings(self) -> dict[str, Any]:
        """Those that point the product here."""
        raise NotImplementedError

    def operation(self, request: Request) -> str | None:
        """None for a request that is not to the API."""
        raise NotImplementedError

    def call(self, operation: str, request: Request) -> Response:
        raise NotImplementedError

    def failure(self, refusal: Refusal) -> Response:
        raise NotImplementedError

    def browse(self, request: Request) -> Response:
        """The pages that workers see."""
        raise NotImplementedError

    def accept(self, worker: str) -> tuple[str, str] | None:
        """Give the worker a place, if one is on offer: its id, and the address of the task."""
        raise NotImplementedError

    def give_back(self, sitting: str) -> None:
        raise NotImplementedError

    def charge(self, sitting: str, kind: str, amount: int, fee: int) -> None:
        require(self.balance >= amount + fee, "Your account has insufficient funds.")
        self.balance -= amount + fee
        self.ledger.append(Entry(sitting, kind, amount, fee))

    def accounts(self) -> dict[str, int]:
        """Counts of sittings, and the money spent. The same sum twice counts as paid twice."""
        with self.lock:
            paid = {entry.sitting for entry in self.ledger if entry.kind == "reward"}
            twice = {entry.sitting for entry, count in Counter(self.ledger).items() if count > 1}
            return {
                "finished": len(self.finished),
                "paid": len(paid),
                "paid_twice": len(twice),
                "unpaid": len(self.finished - paid),
                "spent": sum(entry.amount + entry.fee for entry in self.ledger),
            }

    def page(self, content: str, status: int = 200) -> Response:
        banner = f"A stand-in for {self.name}. No money moves. <a href='/'>All work</a>"
        html = (
            f"<!doctype html><html lang=en><meta charset=utf-8><title>{self.name} stand-in</title>"
            f"<style>{_STYLE}</style><header>{banner}</header><main>{content}</main>"
        )
        return Response(status, html, {"Content-Type": "text/html; charset=utf-8"})

    def market(self, worker: str, offers: list[str]) -> Response:
        rows = "".join(
            f"<tr><td>{entry.sitting}<td>{entry.kind}<td>{entry.amount / 100:.2f}"
            for entry in self.ledger
        )
        return self.page(
            f"<form><label>Worker id <input name=worker value='{escape(worker)}'></label> "
            f"<button>Change</button></form><h1>Work on offer</h1>{''.join(offers) or 'None.'}"
            f"<h2>Ledger</h2><table><tr><th>Sitting<th>Paid as<th>Amount{rows}</table>"
        )

    def respond(self, request: Request) -> Response | None:
        """None: hang up."""
        with self.lock:
            if (operation := self.operation(request)) is None:
                try:
                    return self.browse(request)
                except Refusal as refusal:
                    return self.page(escape(str(refusal)), refusal.status)
            self.calls[operation] += 1
            fault = self._next_fault(operation)
            try:
                require(fault != Fault.THROTTLE, "Rate exceeded", status=429)
                require(fault != Fault.ERROR, "Internal error", status=500)
                response = self.call(operation, request)
                require(fault != Fault.LATE_ERROR, "Internal error", status=503)
            except Refusal as refusal:
                response = self.failure(refusal)
        if hook := self.after.pop(operation, None):
            hook()
        return None if fault == Fault.LOST_REPLY else response

    def _next_fault(self, operation: str) -> Fault | None:
        fault = None
        if self.planned[operation]:
            fault = self.planned[operation].pop(0)
        elif self._rng.random() < self.fault_rate:
            fault = self._rng.choice(list(Fault))
        self.faults.update([fault] if fault else [])
        return fault

    @contextmanager
    def serving(self) -> Iterator[Self]:
        """As `localhost`, which to a browser is another site than the product's 127.0.0.1."""
        server = ThreadingHTTPServer(("127.0.0.1", 0), _handler(self))
        self.address = f"http://localhost:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield self
        finally:
            server.shutdown()
            server.server_close()


def as_json(data: object, status: int = 200, headers: Mapping[str, str] = {}) -> Response:
    return Response(status, json.dumps(data), {"Content-Type": "application/json", **headers})


def _handler(stand_in: StandIn) -> type[BaseHTTPRequestHandler]:
    class Handler(BaseHTTPRequestHandler):
        def answer(self) -> None:
            url = urlsplit(self.path)
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            request = Request(
                self.command, url.path, dict(parse_qsl(url.query)), self.headers, body
            )
            if response := stand_in.respond(request):
                content = response.body.encode()
                with suppress(ConnectionError):  # the caller may have been killed meanwhile
                    self.send_response(response.status)
                    for name, value in response.headers.items():
                        self.send_header(name, value)
                    self.send_header("Content-Length", str(len(content)))
                    self.send_header("Connection", "close")
                    self.end_headers()
                    self.wfile.write(content)

        do_GET = do_POST = do_PATCH = answer  # noqa: N815

        def log_message(self, *_arguments: Any) -> None:
            pass

    return Handler
