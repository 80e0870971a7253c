name: hall-b
state_dir: /var/lib/eightway
# Multicast does not leave Docker's network.
discovery: false
links: {key_file: /run/secrets/links.key, connect: [hall-a]}
