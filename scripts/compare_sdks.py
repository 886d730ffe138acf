#!/usr/bin/env python3
"""Points keepon and each vendor's own library at one loopback server, and compares what they send.

    pip install 'anthropic[bedrock,vertex]' openai && scripts/compare_sdks.py target/debug/keepon

The library is asked for the conversation that keepon sent, and has to arrive at the same path, body and credentials
by itself. Both must read the server's answer. Each runs with an empty home and made-up keys.
"""

import argparse
import base64
import json
import struct
import subprocess
import sys
import tempfile
import threading
import zlib
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

Json = dict[str, Any]

ANSWER = "It works."
TOKEN = "made-up-token-0123456789"
AWS = {
    "AWS_ACCESS_KEY_ID": "AKIDEXAMPLE",
    "AWS_SECRET_ACCESS_KEY": "made-up-secret-0123456789",
    "AWS_SESSION_TOKEN": TOKEN,
    "AWS_REGION": "eu-west-1",
    "AWS_EC2_METADATA_DISABLED": "true",
}
BEDROCK = {"CLAUDE_CODE_USE_BEDROCK": "1", "ANTHROPIC_BEDROCK_BASE_URL": "URL"}
COMPARED_HEADERS = ("authorization", "x-api-key", "x-amz-security-token", "anthropic-beta", "x-shop", "content-type")


@dataclass
class Case:
    """`URL` in a value stands for the server's address. `client` is the library's class, made with `arguments`."""

    model: str
    client: str
    env: dict[str, str]
    arguments: dict[str, str] = field(default_factory=dict)
    provider: dict[str, str] = field(default_factory=dict)
    signed_for: str = ""
    key_in_either_header: bool = False


CASES = {
    "anthropic": Case(
        "anthropic/claude-sonnet-5-6",
        "Anthropic",
        {"ANTHROPIC_BASE_URL": "URL", "ANTHROPIC_API_KEY": TOKEN, "ANTHROPIC_CUSTOM_HEADERS": "X-Shop: seven"},
        # The library has moved on to `Authorization`. keepon stays with `x-api-key`, which gateways also know.
        key_in_either_header=True,
    ),
    "bedrock, SigV4": Case(
        "bedrock/eu.anthropic.claude-haiku-4-5-20251001-v1:0", "AnthropicBedrock", AWS | BEDROCK, signed_for="bedrock"
    ),
    "bedrock, an ARN": Case(
        "bedrock/arn:aws:bedrock:eu-west-1:123456789012:application-inference-profile/a1",
        "AnthropicBedrock",
        AWS | BEDROCK,
        signed_for="bedrock",
    ),
    "bedrock, API key": Case(
        "bedrock/global.anthropic.claude-sonnet-5-6",
        "AnthropicBedrock",
        BEDROCK | {"AWS_BEARER_TOKEN_BEDROCK": TOKEN, "AWS_REGION": "eu-west-1"},
    ),
    "bedrock, Mantle": Case(
        "bedrock/anthropic.claude-sonnet-5",
        "AnthropicBedrockMantle",
        AWS | {"CLAUDE_CODE_USE_MANTLE": "1", "ANTHROPIC_BEDROCK_MANTLE_BASE_URL": "URL/anthropic"},
        signed_for="bedrock-mantle",
    ),
    "vertex": Case(
        "vertex/claude-haiku-4-5@20251001",
        "AnthropicVertex",
        {"ANTHROPIC_VERTEX_BASE_URL": "URL/v1", "ANTHROPIC_VERTEX_PROJECT_ID": "shop", "CLOUD_ML_REGION": "global"},
        {"access_token": TOKEN},
        {"key_command": f"echo {TOKEN}"},
    ),
    "foundry": Case(
        "foundry/claude-opus-5-6",
        "AnthropicFoundry",
        {"ANTHROPIC_FOUNDRY_BASE_URL": "URL/anthropic", "ANTHROPIC_FOUNDRY_API_KEY": TOKEN},
    ),
    "azure": Case(
        "azure/gpt-6.2-sol",
        "OpenAI",
        {"AZURE_OPENAI_ENDPOINT": "URL", "AZURE_OPENAI_API_KEY": TOKEN},
        {"base_url": "URL/openai/v1/", "api_key": TOKEN},
    ),
    "gemini": Case(
        "gemini/gemini-3.8-flash",
        "OpenAI",
        {"GEMINI_API_KEY": TOKEN},
        {"base_url": "URL/v1beta/openai/", "api_key": TOKEN},
        {"base_url": "URL/v1beta/openai"},
    ),
}


@dataclass
class Sent:
    url: str
    headers: dict[str, str]
    body: bytes


def events(path: str) -> list[Json]:
    if path.endswith("/chat/completions"):
        return [{"choices": [{"index": 0, "delta": {"content": ANSWER}, "finish_reason": "stop"}]}]
    if path.endswith("/responses"):
        item = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": ANSWER}]}
        return [{"type": "response.completed", "response": {"status": "completed", "output": [item]}}]
    return [
        {"type": "message_start", "message": {"role": "assistant", "content": [], "usage": {"output_tokens": 0}}},
        {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}},
        {"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": ANSWER}},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": {"output_tokens": 3}},
        {"type": "message_stop"},
    ]


def as_text(event: Json) -> bytes:
    name = f"event: {event['type']}\n" if "type" in event else ""
    return f"{name}data: {json.dumps(event)}\n\n".encode()


def as_frame(event: Json) -> bytes:
    """One message of application/vnd.amazon.eventstream."""
    pairs = {b":message-type": b"event", b":event-type": b"chunk", b":content-type": b"application/json"}
    headers = b"".join(bytes([len(name)]) + name + struct.pack(">BH", 7, len(it)) + it for name, it in pairs.items())
    payload = json.dumps({"bytes": base64.b64encode(json.dumps(event).encode()).decode()}).encode()
    prelude = struct.pack(">II", 16 + len(headers) + len(payload), len(headers))
    message = prelude + struct.pack(">I", zlib.crc32(prelude)) + headers + payload
    return message + struct.pack(">I", zlib.crc32(message))


class Server(ThreadingHTTPServer):
    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.sent: list[Sent] = []


class Handler(BaseHTTPRequestHandler):
    server: Server

    def log_message(self, format: str, *args: Any) -> None:
        pass

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["content-length"]))
        headers = {name.lower(): value for name, value in self.headers.items()}
        self.server.sent.append(Sent(self.server.url + self.path, headers, body))
        is_framed = self.path.endswith("/invoke-with-response-stream")
        self.send_response(200)
        self.send_header("content-type", "application/vnd.amazon.eventstream" if is_framed else "text/event-stream")
        self.end_headers()
        self.wfile.write(b"".join(map(as_frame if is_framed else as_text, events(self.path))))


def call_library(order: Json) -> None:
    """Runs in a process of its own, whose environment is the case's."""
    import anthropic
    import openai

    body = order["body"]
    if order["client"] == "OpenAI":
        client = openai.OpenAI(**order["arguments"])
        api = client.responses if "input" in body else client.chat.completions
    else:
        api = getattr(anthropic, order["client"])(**order["arguments"]).messages
    for event in api.create(**body):
        print(event.to_json(warnings=False))


def botocore_authorization(sent: Sent, service: str) -> str:
    """The header that botocore makes for the bytes that arrived, at the time that they name."""
    from botocore.auth import SigV4Auth
    from botocore.awsrequest import AWSRequest
    from botocore.credentials import Credentials

    names = sent.headers.get("authorization", "").partition("SignedHeaders=")[2].split(",")[0].split(";")
    signed = {name: value for name, value in sent.headers.items() if name in names}
    request = AWSRequest(method="POST", url=sent.url, headers=signed, data=sent.body)
    request.context["timestamp"] = sent.headers.get("x-amz-date", "")
    credentials = Credentials(AWS["AWS_ACCESS_KEY_ID"], AWS["AWS_SECRET_ACCESS_KEY"], TOKEN)
    signer = SigV4Auth(credentials, service, AWS["AWS_REGION"])
    signature = signer.signature(signer.string_to_sign(request, signer.canonical_request(request)), request)
    scope = signer.scope(request)
    return f"AWS4-HMAC-SHA256 Credential={scope}, SignedHeaders={';'.join(names)}, Signature={signature}"


def differences(case: Case, ours: Sent, theirs: Sent) -> list[str]:
    found = [] if ours.url == theirs.url else [f"{ours.url} against {theirs.url}"]
    bodies = [json.loads(sent.body) for sent in (ours, theirs)]
    # Each names its version of the API in the same place. The library has a newer one, which not all models take.
    places = [("anthropic_version" in json.loads(it.body), "anthropic-version" in it.headers) for it in (ours, theirs)]
    if places[0] != places[1]:
        found.append(f"the version in (body, header): {places[0]} against {places[1]}")
    keys = {*bodies[0], *bodies[1]} - {"anthropic_version"}
    found += [f"`{key}` in the body" for key in sorted(keys) if bodies[0].get(key) != bodies[1].get(key)]
    if case.key_in_either_header and theirs.headers.get("authorization", "").startswith("Bearer "):
        theirs.headers["x-api-key"] = theirs.headers.pop("authorization").removeprefix("Bearer ")
    # A signature covers the time and the exact bytes, so each of the two is checked by itself.
    names = [name for name in COMPARED_HEADERS if name != "authorization" or not case.signed_for]
    found += [f"the header {name}" for name in names if ours.headers.get(name) != theirs.headers.get(name)]
    for who, sent in (("keepon", ours), ("the library", theirs)):
        if case.signed_for and sent.headers.get("authorization") != botocore_authorization(sent, case.signed_for):
            found.append(f"the signature of {who}")
    return found


def compare(keepon: Path, case: Case, server: Server, home: Path) -> list[str]:
    def filled(values: dict[str, str]) -> dict[str, str]:
        return {name: value.replace("URL", server.url) for name, value in values.items()}

    def failure(*argv: str, given: str = "") -> list[str]:
        env = {"HOME": str(home), "PATH": "/usr/bin:/bin"} | filled(case.env)
        ended = subprocess.run(argv, cwd=home, env=env, input=given, capture_output=True, text=True, check=False)
        return [] if ANSWER in ended.stdout else [f"{argv[0]} did not read the answer: {ended.stderr[-500:]}"]

    provider, model = case.model.split("/", 1)
    settings = home / ".config/keepon/config.json"
    settings.parent.mkdir(parents=True)
    settings.write_text(json.dumps({"providers": {provider: filled(case.provider)}, "recovery": {"max_retries": 0}}))
    if failed := failure(str(keepon), "run", "Say something.", "--model", case.model):
        return failed
    ours = server.sent.pop()
    body = {key: value for key, value in json.loads(ours.body).items() if key != "anthropic_version"}
    order = {
        "client": case.client,
        "arguments": filled(case.arguments),
        "body": body | {"model": model, "stream": True},
    }
    failed = failure(sys.executable, str(Path(__file__).resolve()), "--as-library", given=json.dumps(order))
    return failed or differences(case, ours, server.sent.pop())


def main() -> int:
    if sys.argv[1:] == ["--as-library"]:
        call_library(json.load(sys.stdin))
        return 0
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("keepon", type=Path, help="the built program")
    keepon = parser.parse_args().keepon.resolve()
    if not keepon.is_file():
        parser.error(f"{keepon} is not there; build it with `cargo build`")
    failures = 0
    with Server() as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        for name, case in CASES.items():
            with tempfile.TemporaryDirectory() as home:
                found = compare(keepon, case, server, Path(home))
            print(f"{name:<18}{'differs: ' + '; '.join(found) if found else 'same'}", flush=True)
            failures += bool(found)
        server.shutdown()
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
