"""Starts the servers that are measured, on core 0, and the generator on core 1."""

import contextlib
import json
import os
import socket
import subprocess
import tempfile
import time
from pathlib import Path

BUILD = Path(__file__).resolve().parents[2] / ".build"
PORT = 14222
WEB_PORT = PORT + 200


class Servers(contextlib.ExitStack):
    """`count` servers of one system, linked in a chain. All present the same certificate."""

    def __init__(
        self,
        system,
        count=1,
        batches=False,
        settings="",
        environment=None,
        parent=None,
        hold=0,
        web=False,
    ):
        """`batches` tunes Mosquitto for bulk, and the floor holds each write for `hold` ms."""
        super().__init__()
        self.hold, self.web = hold, web
        self.system, self.batches, self.settings = system, batches, settings
        self.count, self.environment = count, os.environ | (environment or {})
        self.folder = Path(self.enter_context(tempfile.TemporaryDirectory(dir=parent)))
        make = (
            "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 "
            "-nodes -subj /CN=localhost"
        )
        make += " -addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out cert.pem"
        for command in [make.split(), [BUILD / "release/eightway", "keygen", "links.key"]]:
            subprocess.run(command, cwd=self.folder, check=True, capture_output=True)
        self.processes = [self.start(number) for number in range(count)]
        time.sleep(0.1 if count == 1 else 1.5)

    def start(self, number):
        command, config = getattr(self, self.system)(PORT + number, number)
        (self.folder / f"{number}.conf").write_text(config)
        log = self.enter_context(open(self.folder / f"{number}.log", "a"))
        process = subprocess.Popen(
            ["taskset", "-c", "0", *command, f"{number}.conf"],
            cwd=self.folder,
            stdout=log,
            stderr=log,
            env=self.environment,
        )
        self.callback(process.wait)
        self.callback(process.kill)
        for _ in range(250):
            with (
                contextlib.suppress(OSError),
                socket.create_connection(("127.0.0.1", WEB_PORT if self.web else PORT + number)),
            ):
                return process
            time.sleep(0.02)
        raise RuntimeError((self.folder / f"{number}.log").read_text())

    def eightway(self, port, number):
        config = f"listen: 127.0.0.1:{port}\nstate_dir: s{number}\ndiscovery: no\n{self.settings}\n"
        if self.web:
            config += f"web: {{listen: '127.0.0.1:{WEB_PORT}'}}\n"
        if self.count == 1:
            config += "tls: {cert_file: cert.pem, key_file: key.pem}\n"
        else:
            connect = [f"127.0.0.1:{port - 1}"] * (number > 0)
            config += f"links: {{key_file: links.key, connect: {connect}}}\n"
        return [BUILD / "release/eightway", "serve", "--config"], config

    def nats(self, port, number):
        tls = 'tls {cert_file: "cert.pem", key_file: "key.pem", ca_file: "cert.pem"}'
        config = f"listen: 127.0.0.1:{port}\n{tls}\n{self.settings}\n"
        if self.web:
            config += f"websocket {{listen: 127.0.0.1:{WEB_PORT}, {tls}}}\n"
        if self.count > 1:
            routes = [f"nats://127.0.0.1:{port + 99}"] * (number > 0)
            config += (
                f"cluster {{name: c, listen: 127.0.0.1:{port + 100}, routes: {routes}, {tls}}}\n"
            )
        return ["nats-server", "-c"], config

    def mosquitto(self, port, number):
        # Nagle's algorithm saves it CPU in bulk, and costs it latency otherwise.
        config = (
            f"user root\nallow_anonymous true\nset_tcp_nodelay {str(not self.batches).lower()}\n"
        )
        config += f"max_queued_messages 100000\nlistener {port} 127.0.0.1\n"
        return ["mosquitto", "-c"], config + "certfile cert.pem\nkeyfile key.pem\n"

    def floor(self, port, number):
        return [BUILD / "release/EightwayGenerator", "serve", str(port), str(self.hold)], ""

    def generator(self, settings, system=None):
        """Starts it with `KEY=VALUE` settings. `timeout` leads a process group."""
        ports = f"{PORT},{PORT + self.count - 1}"
        pids = ",".join(str(process.pid) for process in self.processes)
        command = ["taskset", "-c", "1", "timeout", "300", BUILD / "release/EightwayGenerator"]
        command += [system or self.system, ports, pids, *settings.split()]
        return subprocess.Popen(command, stdout=subprocess.PIPE, text=True)

    def measure(self, settings, system=None, on_phase=lambda phase: None):
        """Runs the generator to its end, and returns its report."""
        with self.generator(settings, system) as generator:
            for line in generator.stdout:
                if line.startswith("{"):
                    return json.loads(line)
                on_phase(line.strip())
        raise RuntimeError(f"the generator failed: {self.system} {settings}")
