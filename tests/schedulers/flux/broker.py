"""broker.py HOSTS STATUS COMMAND...: the first broker of a Flux instance, after Flux's RFC 3.

HOSTS names the brokers, between commas, and the JSON text STATUS is the state of their resources.
COMMAND is its initial program, whose status it exits with.
"""

import errno
import json
import os
import socket
import struct
import subprocess
import sys
import threading
from pathlib import Path

HEADER = struct.Struct("!BBBBIIII")
MARK = struct.pack("=I", 0xFFEE0012)
REQUEST, RESPONSE = 1, 2
TOPIC, PAYLOAD, ROUTE = 1, 2, 8
hosts, status, *command = sys.argv[1:]


def decode(data: bytes) -> list[bytes]:
    parts = []
    while data:
        start, size = (5, int.from_bytes(data[1:5], "big")) if data[0] == 255 else (1, data[0])
        parts.append(data[start : start + size])
        data = data[start + size :]
    return parts


def encode(parts: list[bytes]) -> bytes:
    data = b""
    for part in parts:
        data += bytes([len(part)]) if len(part) < 255 else struct.pack("!BI", 255, len(part))
        data += part
    return MARK + struct.pack("!I", len(data)) + data


def answer(topic: bytes, request: dict, rank: int) -> str | None:
    if topic == b"resource.sched-status" and rank == 0:
        return status
    if topic == b"attr.get":
        attributes = {"hostlist": hosts, "hostname": hosts.split(",")[0]}
        return json.dumps({"value": attributes[request["name"]], "flags": 1})
    return None


def serve(client: socket.socket) -> None:
    client.sendall(b"\0")
    assert client.recv(4, socket.MSG_WAITALL) == MARK
    (size,) = struct.unpack("!I", client.recv(4, socket.MSG_WAITALL))
    delimiter, topic, payload, header = decode(client.recv(size, socket.MSG_WAITALL))
    magic, version, kind, flags, _, _, rank, tag = HEADER.unpack(header)
    assert (delimiter, magic, version, kind) == (b"", 0x8E, 1, REQUEST)
    assert flags == TOPIC | PAYLOAD | ROUTE and payload.endswith(b"\0") and tag != 0
    text = answer(topic, json.loads(payload[:-1]), rank)
    payloads = [text.encode() + b"\0"] if text else []
    flags, error = (flags, 0) if text else (TOPIC | ROUTE, errno.ENOSYS)
    header = HEADER.pack(magic, version, RESPONSE, flags, os.getuid(), 1, error, tag)
    client.sendall(encode([b"", topic, *payloads, header]))


def listen(listener: socket.socket) -> None:
    while True:
        with listener.accept()[0] as client:
            serve(client)


Path("/proc/self/comm").write_text("flux-broker-0")
path = Path("local-0").absolute()
listener = socket.socket(socket.AF_UNIX)
listener.bind(str(path))
listener.listen()
threading.Thread(target=listen, args=[listener], daemon=True).start()
# Flux keeps the launchers' variables that it knows of from its initial program.
hidden = ("PMI_", "PMIX_", "SLURM_", "PALS_", "FLUX_")
environment = {key: value for key, value in os.environ.items() if not key.startswith(hidden)}
code = subprocess.call(command, env=environment | {"FLUX_URI": f"local://{path}"})
path.unlink()
sys.exit(code)
