import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from hellaswag.errors import ModelError
from hellaswag.screening import Prompt
from hellaswag.servers import Server

PROMPTS = [Prompt(f"Scene {n}.", "It ends.") for n in range(4)]


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.seen.append((self.path, self.headers["Authorization"], body))
        status, reply = self.server.behave(body)
        self.send_response(status)
        self.send_header("Location", "/elsewhere")
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode())

    def log_message(self, *_):
        pass


def echo(body):
    if "messages" in body:
        return 200, {"choices": [{"message": {"content": body["messages"][0]["content"][-8:]}}]}
    return 200, {"choices": [{"text": body["prompt"]}] * body.get("n", 1)}


@pytest.fixture
def peer():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.seen, server.behave = [], echo
        server.client = lambda **options: Server(
            f"http://127.0.0.1:{server.server_port}/v1", "m", "secret", first_wait=0.001, **options
        )
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize(
    ("chat", "path", "requests"), [(False, "completions", 8), (True, "chat/completions", 40)]
)
def test_each_prompt_gets_its_own_drafts_whether_or_not_n_is_honoured(peer, chat, path, requests):
    assert peer.client(chat=chat).draft(PROMPTS, 10, 0.9, 0) == [[p.text] * 10 for p in PROMPTS]
    assert {seen[:2] for seen in peer.seen} == {(f"/v1/{path}", "Bearer secret")}
    assert len({body["seed"] for *_, body in peer.seen}) == requests


def test_a_server_that_does_not_sample_is_refused_before_any_work(peer):
    with pytest.raises(ModelError, match="Turn its sampling on"):
        peer.client().check()
    peer.behave = lambda body: (200, {"choices": [{"text": f"Draft {body['seed'] // 2}."}]})
    peer.client().check()


def test_throttling_and_errors_are_retried(peer):
    faults = [429, 503, 500]
    peer.behave = lambda body: (faults.pop(), {}) if faults else echo(body)
    assert peer.client().draft(PROMPTS[:1], 2, 0.9, 0) == [["Scene 0."] * 2]
    assert len(peer.seen) == 4


def test_a_server_that_refuses_n_is_asked_one_at_a_time(peer):
    peer.behave = lambda body: (400, {}) if "n" in body else echo(body)
    assert peer.client().draft(PROMPTS[:1], 3, 0.9, 0) == [["Scene 0."] * 3]


@pytest.mark.parametrize(
    ("status", "message", "requests"),
    [
        (401, "Check the key", 1),
        (404, "model's name", 1),
        (302, "answered 302", 1),
        (503, "answered 503", 7),
        (200, "not an OpenAI-style", 1),
    ],
)
def test_a_failure_is_named_without_the_key(peer, status, message, requests):
    peer.behave = lambda _: (status, {"error": "bad key: secret"})
    with pytest.raises(ModelError, match=message) as raised:
        peer.client().draft(PROMPTS[:1], 1, 0.9, 0)
    assert "secret" not in f"{raised.value} {peer.client()}"
    assert len(peer.seen) == requests
