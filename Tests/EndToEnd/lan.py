"""A private network of hosts, each with a D-Bus and an avahi-daemon of its own."""

import os
import subprocess

from harness import Host, eventually

BUS_CONFIG = """<busconfig><listen>unix:path={path}</listen><auth>EXTERNAL</auth>
<policy context="default"><allow user="*"/><allow own="*"/>
<allow send_destination="*"/><allow receive_sender="*"/></policy></busconfig>"""


def ip(command):
    subprocess.run(["ip", *command.split()], check=True)


class LANHost(Host):
    def __init__(self, folder, number):
        self.name, self.address = f"host{number}", f"10.77.0.{number}"
        bus = f"DBUS_SYSTEM_BUS_ADDRESS=unix:path=/run/{self.name}.bus"
        # A relay is named after its host. Namesakes that start together can all lose the name, all
        # try the same next one, and go on so for minutes.
        named = ["unshare", "--uts", "sh", "-c", 'hostname "$0" && exec "$@"', self.name]
        super().__init__(folder / self.name, ["ip", "netns", "exec", self.name, *named, "env", bus])
        ip(f"netns add {self.name}")
        self.shell("echo 0 > /proc/sys/net/ipv6/conf/default/accept_dad")
        ip(f"link add {self.name} type veth peer name eth0 netns {self.name}")
        ip(f"link set {self.name} master switch up")
        ip(f"-n {self.name} address add {self.address}/24 dev eth0")
        ip(f"-n {self.name} link set lo up")
        ip(f"-n {self.name} link set eth0 up")

    def drop(self, match=None):
        """Drops the incoming packets that an nftables expression matches; with none, stops."""
        table = (
            f"table inet t {{ chain c {{ type filter hook input priority 0; {match} drop; }}; }}"
        )
        self.shell(f"nft flush ruleset && nft '{table}'" if match else "nft flush ruleset")

    def know(self, names):
        """Sets its hosts file, also for what has been started since the first call."""
        path = self.folder / "hosts"
        if not path.exists():
            self.prefix += ["sh", "-c", 'mount --bind "$0" /etc/hosts && exec "$@"', str(path)]
        lines = [f"{address} {name}\n" for name, hosts in names.items() for address in hosts]
        path.write_text("127.0.0.1 localhost\n" + "".join(lines))

    def start_bus(self):
        config = self.folder / "bus.conf"
        config.write_text(BUS_CONFIG.format(path=f"/run/{self.name}.bus"))
        self.bus = self.start("dbus-daemon", "--nofork", "--print-address", "--config-file", config)
        eventually(lambda: self.bus.lines, lambda: self.bus.log)

    def start_avahi(self, name=None, settings=""):
        config = self.folder / "avahi.conf"
        server = f"[server]\nhost-name={name or self.name}\n{settings}\n"
        config.write_text(server + "[wide-area]\nenable-wide-area=no\n")
        # Its folder is compiled in, and `ip netns exec` keeps this mount to the one process.
        os.makedirs("/run/avahi-daemon", exist_ok=True)
        daemon = f"avahi-daemon -f {config} --no-drop-root --no-chroot --no-rlimits"
        self.avahi = self.start("sh", "-c", f"mount -t tmpfs - /run/avahi-daemon && exec {daemon}")

    def adverts(self, kind):
        """What avahi-browse sees of a service type: the TXT of each instance, by name."""
        # avahi-browse never ends if an advert goes while it is being resolved.
        script = f'until out=$(timeout 7 avahi-browse -rtpk {kind}); do :; done; echo "$out"'
        rows = [line.split(";") for line in self.shell(script).split("\n")]
        # Stray bytes in a name can cut a row short. It is still an advert, with no TXT to show.
        return {row[3]: row[9] if len(row) > 9 else "" for row in rows if row[0] == "="}

    def close(self):
        try:
            super().close()
        finally:
            ip(f"link delete {self.name}")
            ip(f"netns delete {self.name}")


class LAN:
    def __init__(self, folder):
        assert os.environ.get("EIGHTWAY_ISOLATED") == "yes", "use Tests/EndToEnd/run"
        self.folder, self.members = folder, []
        ip("link add switch type bridge mcast_snooping 0")
        ip("link set switch up")

    def join(self):
        """Puts the test's own namespace on the network, for a browser."""
        ip("address add 10.77.0.200/24 dev switch")
        # Chromium abandons its requests whenever an address changes, as when an IPv6 one settles.
        eventually(lambda: b"tentative" not in subprocess.check_output(["ip", "address"]))

    def bare_host(self):
        self.members.append(LANHost(self.folder, len(self.members) + 1))
        return self.members[-1]

    def hosts(self, count):
        hosts = [self.bare_host() for _ in range(count)]
        for host in hosts:
            host.start_bus()
            host.start_avahi()
        for host in hosts:
            host.avahi.logged("startup complete")
        return hosts
