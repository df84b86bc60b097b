"""Drafts from an OpenAI-compatible completion or chat server."""

import http.client
import json
import random
import time
import urllib.error
import urllib.request
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any

from hellaswag.errors import ModelError
from hellaswag.progress import Progress, silent
from hellaswag.screening import Prompt
from hellaswag.seeds import derive_seed

_RETRIED = frozenset({408, 409, 429, 500, 502, 503, 504})
_TOKENS_A_SENTENCE = 48


class _NoRedirects(urllib.request.HTTPRedirectHandler):
    """A redirect would carry the key to an address that the operator did not choose."""

    def redirect_request(self, *_args: Any, **_kwargs: Any) -> None:
        return None


@dataclass
class Server:
    url: str  # up to and including /v1
    model: str
    key: str = field(default="", repr=False)
    chat: bool = False
    concurrency: int = 8
    choices: int = 8  # asked for in one request
    attempts: int = 7
    first_wait: float = 1.0
    timeout: float = 300.0

    def check(self) -> None:
        """Raises ModelError unless the server answers for this model, and samples."""
        prompt = Prompt("A man opens a door.", "He walks in.")
        replies = (self._complete(prompt, 1, 1.0, seed, attempts=2) for seed in range(4))
        first = next(replies)
        if all(reply == first for reply in replies):
            raise ModelError(
                "The generation server gives the same text every time, so an item's drafts would "
                "all be alike. Turn its sampling on. For `transformers serve`, set do_sample to "
                "true in the model's generation_config.json."
            )

    def draft(
        self,
        prompts: Sequence[Prompt],
        count: int,
        top_p: float,
        seed: int,
        progress: Progress = silent,
    ) -> list[list[str]]:
        """`count` raw continuations of each prompt, for `screening.screen`."""

        def write(index: int) -> list[str]:
            texts: list[str] = []
            while len(texts) < count:  # some servers ignore `n`, and return one choice
                wanted = min(self.choices, count - len(texts))
                request_seed = derive_seed(seed, index, len(texts)) % 2**31
                texts += self._complete(prompts[index], wanted, top_p, request_seed, self.attempts)
            return texts[:count]

        drafts = []
        pool = ThreadPoolExecutor(self.concurrency)
        try:
            for texts in pool.map(write, range(len(prompts))):
                drafts.append(texts)
                progress(len(drafts) / len(prompts))
        finally:
            pool.shutdown(wait=False, cancel_futures=True)
        return drafts

    def _complete(
        self, prompt: Prompt, n: int, top_p: float, seed: int, attempts: int
    ) -> list[str]:
        body: dict[str, Any] = {
            "model": self.model,
            "temperature": 1.0,
            "top_p": top_p,
            "seed": seed,
            "max_tokens": _TOKENS_A_SENTENCE * prompt.sentences,
        }
        if n > 1:
            body["n"] = n
        if self.chat:
            instruction = (
                f"Continue this text with exactly {prompt.sentences} sentence(s) in the same "
                f"style. Reply with the continuation alone.\n\n{prompt.text}"
            )
            body["messages"] = [{"role": "user", "content": instruction}]
        else:
            body["prompt"] = prompt.text
        try:
            reply = self._post("chat/completions" if self.chat else "completions", body, attempts)
            texts = [c["message"]["content"] if self.chat else c["text"] for c in reply["choices"]]
        except urllib.error.HTTPError as error:
            if n > 1 and error.code in (400, 422):  # others refuse `n` outright
                self.choices = 1
                return self._complete(prompt, 1, top_p, seed, attempts)
            # Not the body, where some servers repeat part of the key.
            hint = {401: "key", 403: "key", 404: "address and the model's name"}
            raise ModelError(
                f"The generation server answered {error.code} for the model '{self.model}'. "
                f"Check the {hint.get(error.code, 'server and its log')}."
            ) from None
        except (OSError, http.client.HTTPException) as error:
            reason = getattr(error, "reason", error)
            raise ModelError(f"The generation server cannot be reached: {reason}.") from None
        except (ValueError, KeyError, TypeError):
            texts = []
        if not texts or not all(isinstance(text, str | None) for text in texts):
            raise ModelError("The generation server's reply is not an OpenAI-style completion.")
        return [text or "" for text in texts]

    def _post(self, path: str, body: dict[str, Any], attempts: int) -> Any:
        headers = {"Content-Type": "application/json"}
        if self.key:
            headers["Authorization"] = f"Bearer {self.key}"
        address = f"{self.url.rstrip('/')}/{path}"
        request = urllib.request.Request(address, json.dumps(body).encode(), headers)
        for attempt in range(1, attempts + 1):
            wait = self.first_wait * 2 ** (attempt - 1) * random.uniform(0.5, 1.0)
            try:
                with urllib.request.build_opener(_NoRedirects).open(
                    request, timeout=self.timeout
                ) as reply:
                    return json.load(reply)
            except urllib.error.HTTPError as error:
                error.close()
                if error.code not in _RETRIED or attempt == attempts:
                    raise
                asked = error.headers.get("Retry-After", "")
                wait = max(wait, min(int(asked), 120)) if asked.isdigit() else wait
            except (OSError, http.client.HTTPException):
                if attempt == attempts:
                    raise
            time.sleep(wait)
        raise ValueError("attempts must be at least 1")
