# 32 games of 8. Every player sends a position 30 times a second, and a late one is of no use.
peers: 256
sessions: 32
size: 64
rate: 30
mode: unreliable
duration: 30s
max_p99: 33ms     # one frame
max_loss: 1%
