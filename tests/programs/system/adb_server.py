"""An adb server, with its devices, for the real adb client to talk to.

usage: adb_server.py ROOT [SERIAL=STATE]...

It prints its loopback port. Shells run on this machine, and the sampler's sees ROOT/sys as /sys.
A line of input unplugs the devices, and the end of input ends the server.
"""

import contextlib
import os
import pty
import signal
import socket
import struct
import subprocess
import sys
import threading

ROOT = sys.argv[1]
DEVICES = dict(word.split("=") for word in sys.argv[2:])
STDIN, STDOUT, STDERR, EXIT, CLOSE_STDIN = range(5)
connections = []


def background(work, *arguments):
    def quietly():
        with contextlib.suppress(OSError, EOFError):
            work(*arguments)

    thread = threading.Thread(target=quietly, daemon=True)
    thread.start()
    return thread


def receive(client, length):
    data = client.recv(length, socket.MSG_WAITALL) if length else b""
    if len(data) < length:
        raise EOFError
    return data


def answer(client, status, text):
    client.sendall(f"{status}{len(text):04x}{text}".encode())


def shell(client, options, command):
    """Version 2 of the shell protocol: packets of a stream's number, a length and bytes."""
    master, slave = pty.openpty() if "pty" in options else (None, subprocess.PIPE)
    environment = dict(os.environ, PATH=f"{ROOT}/bin:{os.environ['PATH']}")
    streams = {"stdin": slave, "stdout": slave, "stderr": slave}
    child = subprocess.Popen(
        ["sh", "-c", command],
        cwd="/",
        env=environment,
        start_new_session=True,
        **streams,
    )
    is_sampler = command.startswith("exec sh")
    inside, outside = b"/sys/", f"{ROOT}/sys/".encode()
    sending = threading.Lock()

    def send(number, data):
        with sending:
            client.sendall(struct.pack("<BI", number, len(data)) + data)

    def pass_output(number, stream):
        for data in iter(stream.readline if is_sampler else stream.read1, b""):
            send(number, data.replace(outside, inside) if is_sampler else data)

    def pass_input():
        pending = b""
        try:
            while True:
                number, length = struct.unpack("<BI", receive(client, 5))
                data = receive(client, length)
                if number == STDIN and child.stdin:
                    lines, newline, pending = (pending + data).rpartition(b"\n")
                    child.stdin.write((lines + newline).replace(inside, outside))
                    child.stdin.flush()
                elif number == CLOSE_STDIN and child.stdin:
                    child.stdin.close()
        except (EOFError, ConnectionResetError):
            if child.poll() is None:
                os.killpg(child.pid, signal.SIGHUP)

    outputs = [(STDOUT, child.stdout), (STDERR, child.stderr)]
    if master is not None:
        os.close(slave)
        outputs = [(STDOUT, os.fdopen(master, "rb"))]
    feeder = background(pass_input)
    for thread in [background(pass_output, *output) for output in outputs]:
        thread.join()
    status = child.wait()
    send(EXIT, bytes([128 - status if status < 0 else status]))
    client.shutdown(socket.SHUT_WR)
    feeder.join()


def sync(client):
    """The part of the file protocol that `adb push` uses. Files arrive without their modes."""
    file = None
    while True:
        word, length = struct.unpack("<4sI", receive(client, 8))
        data = receive(client, length) if word != b"DONE" else b""
        if word == b"STAT":
            mode = os.stat(data).st_mode if os.path.exists(data) else 0
            client.sendall(struct.pack("<4sIII", b"STAT", mode, 0, 0))
        elif word == b"SEND":
            path = data.rpartition(b",")[0]
            os.makedirs(os.path.dirname(path), exist_ok=True)
            file = []
        elif word == b"DATA":
            file.append(data)
        elif word == b"DONE":
            with open(path, "wb") as target:
                target.writelines(file)
            client.sendall(struct.pack("<4sI", b"OKAY", 0))
        else:
            return


def serve(client):
    with client:
        while True:
            request = receive(client, int(receive(client, 4), 16)).decode()
            service, _, command = request.partition(":")
            if request == "host:version":
                return answer(client, "OKAY", "0029")
            if request == "host:devices":
                lines = (f"{serial}\t{state}\n" for serial, state in DEVICES.items())
                return answer(client, "OKAY", "".join(lines))
            if not DEVICES:
                return answer(client, "FAIL", "device not found")
            if service.startswith("host") and request.endswith(":features"):
                return answer(client, "OKAY", "shell_v2,cmd")
            client.sendall(b"OKAY")
            if request.startswith("host:tport:"):
                client.sendall(struct.pack("<Q", 1))
            elif service == "sync":
                return sync(client)
            elif service.startswith("shell"):
                return shell(client, service.split(","), command)


def accept(server):
    while True:
        client = server.accept()[0]
        client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        connections.append(client)
        background(serve, client)


def main():
    server = socket.create_server(("127.0.0.1", 0))
    print(f"port {server.getsockname()[1]}", flush=True)
    background(accept, server)
    sys.stdin.readline()
    DEVICES.clear()
    for client in connections:
        with contextlib.suppress(OSError):
            client.shutdown(socket.SHUT_RDWR)
    sys.stdin.read()


main()
