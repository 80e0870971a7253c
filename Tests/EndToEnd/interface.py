"""The names that operators' scripts rely on: commands, flags, status fields and metrics."""

import re

from harness import WATCHED, eventually, run

CONFIG = (
    WATCHED
    + "services: {chat: {open: yes, keep: yes}}\nlinks: {key_file: links.key, connect: [%s]}"
)


def fields(value, path):
    if isinstance(value, list):
        return {path}.union(*(fields(item, path) for item in value))
    if isinstance(value, dict):
        return {path}.union(*(fields(item, f"{path}.{key}") for key, item in value.items()))
    return {path}


def interface(host):
    names = set()
    for command in re.findall(r"^  (\w+)  ", run("--help")[1], re.M):
        flags = re.findall(r"^  (--\S+)", run(command, "--help")[1], re.M)
        names |= {f"eightway {command} {flag}".strip() for flag in ["", *flags]}

    run("keygen", host.folder / "links.key")
    other = host.relay(CONFIG % "", state="other")
    relay = host.relay(CONFIG % f"'{other.address}', '127.0.0.1:1'")
    run("peer", "unserved", "--relay", relay.address)
    host.peer(relay=relay).event("joined")
    eventually(lambda: relay.status["store"]["services"][0]["boxes"] and relay.status["busiest"])
    metrics = re.findall(r"^# TYPE (\S+)", relay.get("/metrics")[1], re.M)
    return names | fields(relay.status, "status") | {f"metric {name}" for name in metrics}
