# Four classes of 30 on poor Wi-Fi. Everyone sends a kilobyte twice a second.
#   eightway bench config/bench/classroom.yaml --relay HOST
peers: 120
sessions: 4
size: 1KiB
rate: 2
churn: 1          # each second a tablet is cut off, or is swapped for another
duration: 30s
max_p99: 250ms
