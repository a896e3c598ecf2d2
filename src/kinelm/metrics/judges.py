"""Judges for LLaMI-Bench: a local language model, or an endpoint that the user names."""

import json
import time
from http.client import HTTPException
from urllib.error import HTTPError
from urllib.parse import urlsplit
from urllib.request import HTTPRedirectHandler, Request, build_opener

import torch

from kinelm.data.pretrained import load_pretrained
from kinelm.errors import KineLMError

_MAX_REPLY = 1 << 20
#: Statuses of a server that is busy for now, and the seconds to wait before each further try.
_BUSY, _WAITS = (429, 500, 502, 503, 504), (1, 4, 15)


class LocalJudge:
    """A Hugging Face language model with a chat template, from a hub id or a folder. It decodes greedily."""

    def __init__(self, source: str, max_tokens: int = 32) -> None:
        self.tokenizer, self.model = load_pretrained(source, "AutoModelForCausalLM")
        self.max_tokens = max_tokens
        if not self.tokenizer.chat_template:
            raise KineLMError(f"{source} has no chat template. Give an instruction-tuned model as the judge.")

    @torch.inference_mode()
    def __call__(self, request: str) -> str:
        chat = [{"role": "user", "content": request}]
        text = self.tokenizer.apply_chat_template(chat, add_generation_prompt=True, tokenize=False)
        ids = self.tokenizer(text=text, add_special_tokens=False, return_tensors="pt").input_ids.to(
            self.model.device
        )
        tokens = self.model.generate(
            ids, attention_mask=torch.ones_like(ids), max_new_tokens=self.max_tokens, do_sample=False
        )
        return self.tokenizer.decode(tokens[0, ids.shape[1] :], skip_special_tokens=True)


class EndpointJudge:
    """An OpenAI-compatible server. It is sent every question, reference and answer. There is no default one.

    Args:
        url: The base address, to which `/chat/completions` is added.
        model: The server's name for the model.
        key: Sent as a bearer token. No key is ever taken from the environment.
        timeout: Seconds to wait for each reply.
    """

    def __init__(self, url: str, model: str, key: str | None = None, timeout: float = 120) -> None:
        parts = urlsplit(url)
        if parts.scheme not in ("http", "https") or not parts.hostname or "@" in parts.netloc:
            raise KineLMError(
                "The judge's address must be http:// or https:// and a host, without a password."
            )
        path = parts.path.rstrip("/").removesuffix("/chat/completions") + "/chat/completions"
        self.url, self.host = parts._replace(path=path).geturl(), parts.netloc
        self.model, self.timeout = model, timeout
        self._headers = {"Content-Type": "application/json"}
        if key:
            self._headers["Authorization"] = f"Bearer {key.strip()}"

    def __call__(self, request: str) -> str:
        body = {"model": self.model, "temperature": 0, "messages": [{"role": "user", "content": request}]}
        reply = self._post(json.dumps(body).encode())
        try:
            return str(json.loads(reply)["choices"][0]["message"]["content"])
        except (ValueError, LookupError, TypeError) as error:
            raise KineLMError(
                f"{self.host} did not reply as a chat endpoint does. Check the address."
            ) from error

    def _post(self, body: bytes, attempt: int = 0) -> bytes:
        try:
            with build_opener(_NoRedirects).open(
                Request(self.url, body, self._headers), timeout=self.timeout
            ) as reply:
                return reply.read(_MAX_REPLY)
        except HTTPError as error:
            error.close()
            if error.code not in _BUSY or attempt == len(_WAITS):
                raise KineLMError(
                    f"{self.host} answered {error.code} {error.reason}. Check the address, the model and the key."
                ) from error
        except (OSError, HTTPException) as error:
            raise KineLMError(f"{self.host} cannot be reached ({error}). Check the address.") from error
        time.sleep(_WAITS[attempt])
        return self._post(body, attempt + 1)


class _NoRedirects(HTTPRedirectHandler):
    """The key goes to the address that the user named, and nowhere else."""

    def redirect_request(self, *args: object) -> None:  # type: ignore[override]
        return None
