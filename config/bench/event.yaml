# 1,000 people in one session. Ten presenters send to them all, while people come and go.
peers: 1000
sessions: 1
senders: 10
size: 512
rate: 2
churn: 2
duration: 30s
max_p99: 500ms
