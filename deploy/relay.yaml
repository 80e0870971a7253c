# Eightway's config. After a change: sudo systemctl reload eightway
# Every setting is in /usr/share/doc/eightway/configuration.md.gz, and examples are beside it.

listen: "[::]:7808"
state_dir: /var/lib/eightway
discovery: true

# The status page, /metrics and `eightway status`.
admin: {listen: "127.0.0.1:7809"}

# With no services listed, ANYONE who can reach this box may join any service. To close it:
#   sudo eightway keygen /etc/eightway/chat.key && sudo chown eightway /etc/eightway/chat.key
#services:
#  chat-app: {key_file: chat.key}

# To join other boxes into one network, give each the same link key.
#links: {key_file: links.key, connect: ["hall-b.local:7808"]}
