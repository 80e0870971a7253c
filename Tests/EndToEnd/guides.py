"""The commands of a guide in docs/, and a stand-in for a machine that has just got the package."""

import re
import subprocess

from harness import EIGHTWAY, REPOSITORY, TIMEOUT, eventually

# What the package and systemd do. `make service` runs two of the guides with the real ones.
STAND_INS = f"""
sudo() {{ "$@"; }}
apt() {{
  [ "$2" = nginx ] && mkdir -p /etc/nginx/conf.d && return
  mkdir /etc/eightway && cp {REPOSITORY}/deploy/relay.yaml /etc/eightway
}}
systemctl() {{
  [ "$1" = restart ] || return 0
  old=$(cat /etc/eightway.pid 2>/dev/null) && kill $old && tail --pid=$old -s 0.1 -f /dev/null
  : >/etc/eightway.log
  (umask 077 && exec eightway serve --config /etc/eightway/relay.yaml) >/etc/eightway.log 2>&1 &
  echo $! >/etc/eightway.pid
  ready=$(grep -q ^web: /etc/eightway/relay.yaml && echo 'join page' || echo 'status page')
  until grep -q "$ready" /etc/eightway.log; do
    kill -0 $! || ! cat /etc/eightway.log || exit
    sleep 0.1
  done
  [ "${{3:-}}" = nginx ] || return 0
  for kind in client_body proxy fastcgi uwsgi scgi; do temp+="${{kind}}_temp_path /srv/temp;"; done
  echo "user root root; pid /etc/nginx.pid; events {{}}
    http {{ access_log off; $temp include conf.d/*; }}" >/etc/nginx/nginx.conf
  nginx -e /etc/nginx.log -c /etc/nginx/nginx.conf
}}
"""


def blocks(guide):
    return re.findall(r"```sh\n(.*?)```", (REPOSITORY / f"docs/{guide}.md").read_text(), re.S)


class Machine:
    """A host whose /etc, /var/lib and /srv are its own. All share one working folder."""

    def __init__(self, host, home):
        script = f"mkdir bin && ln -s {EIGHTWAY} bin/eightway"
        for number, path in enumerate(["/etc", "/var/lib", "/srv"]):
            layers = f"lowerdir={path},upperdir=$PWD/u{number},workdir=$PWD/w{number}"
            script += f" && mkdir u{number} w{number} && mount -t overlay -o {layers} none {path}"
        script += " && rm -rf /etc/eightway /var/lib/eightway /etc/nginx"
        script += " && sed -i '$a eightway:x:0:0::/:/bin/false' /etc/passwd && echo && exec cat"
        holder = host.start("unshare", "--mount", "sh", "-ec", script, cwd=host.folder)
        eventually(lambda: holder.lines, lambda: holder.log)
        self.enter = ["nsenter", "-t", str(holder.process.pid), "-m", "-n", "-u", f"--wd={home}"]
        self.start = f"PATH={host.folder}/bin:$PATH USER=root\n{STAND_INS}"
        self.start += (
            "export " + "".join(word for word in host.prefix if word.startswith("DBUS")) + " PATH\n"
        )

    def run(self, script):
        """Returns the output and the errors together."""
        done = subprocess.run(
            [*self.enter, "bash", "-ec", self.start + script],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=TIMEOUT,
        )
        assert done.returncode == 0, script + done.stdout
        return done.stdout

    def close(self):
        self.run("kill $(cat /etc/eightway.pid /etc/nginx.pid 2>/dev/null) 2>/dev/null || true")
