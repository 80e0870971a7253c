"""nginx in front of a relay."""

from harness import eventually

UPGRADE = (
    "proxy_http_version 1.1; proxy_set_header Upgrade $http_upgrade;"
    "proxy_set_header Connection upgrade;"
)


def nginx(host, servers):
    """Runs those `server` blocks. Relative paths start at the host's folder."""
    kinds = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
    folders = "".join(f"{kind}_temp_path {host.folder}/nginx;" for kind in kinds)
    pid, config = host.folder / "nginx.pid", host.folder / "nginx.conf"
    config.write_text(
        f"user root root; daemon off; master_process off; pid {pid}; events {{}}\n"
        f"http {{ access_log off; {folders}\n{servers}\n}}"
    )
    server = host.start("nginx", "-e", "stderr", "-c", config)
    eventually(pid.exists, lambda: server.log)


def server(port, target, lines):
    return (
        f"server {{ listen 127.0.0.1:{port} ssl; ssl_certificate cert.pem;"
        f"ssl_certificate_key key.pem; location / {{ proxy_pass {target}; {lines} }} }}"
    )
