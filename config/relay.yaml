# The relay that `make run` starts: any service, open to anyone who can reach it.
# docs/configuration.md describes every setting, and `eightway check FILE` checks a file.

# Every interface, IPv4 and IPv6. The quotes matter.
listen: "[::]:7808"

# Where the relay keeps its key, from which its ID comes. Relative paths start at this file.
state_dir: state

# Advertise through Avahi, so that peers need no address.
discovery: true

# Browsers join at https://THIS-BOX:7810. For a link: eightway invite chat-app --config config/relay.yaml
web: true
