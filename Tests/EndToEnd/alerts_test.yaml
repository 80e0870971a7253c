# For `promtool test rules`: a healthy relay raises nothing, and a troubled one everything.
rule_files: [../../deploy/alerts.yaml]
tests:
  - interval: 1m
    input_series:
      - {series: 'up{job="eightway",instance="good"}', values: 1x20}
      - {series: 'up{job="eightway",instance="bad"}', values: 0x20}
      - {series: 'eightway_uptime_seconds{instance="good"}', values: 0+60x20}
      - {series: 'eightway_uptime_seconds{instance="bad"}', values: 9 1 9 1 9 1+60x15}
      - {series: 'eightway_config_ok{instance="good"}', values: 1x20}
      - {series: 'eightway_config_ok{instance="bad"}', values: 0x20}
      - {series: 'eightway_warnings{instance="good"}', values: 0x20}
      - {series: 'eightway_warnings{instance="bad"}', values: 1x20}
      - {series: 'eightway_discovery_ok{instance="good"}', values: 1x20}
      - {series: 'eightway_discovery_ok{instance="bad"}', values: 0x20}
      - {series: 'eightway_links_down{instance="good"}', values: 0x20}
      - {series: 'eightway_links_down{instance="bad"}', values: 1x20}
      - {series: 'eightway_reachable_relays{instance="good"}', values: 2x20}
      - {series: 'eightway_reachable_relays{instance="bad"}', values: 2 1x19}
      - {series: 'eightway_unshared_services{instance="good"}', values: 0x20}
      - {series: 'eightway_unshared_services{instance="bad"}', values: 1x20}
      - {series: 'eightway_peers{instance="good"}', values: 80x20}
      - {series: 'eightway_peers{instance="bad"}', values: 95x20}
      - {series: 'eightway_peers_limit{instance="good"}', values: 100x20}
      - {series: 'eightway_peers_limit{instance="bad"}', values: 100x20}
      - {series: 'eightway_held_bytes{use="replay",instance="good"}', values: 10x20}
      - {series: 'eightway_held_bytes{use="replay",instance="bad"}', values: 25x20}
      - {series: 'eightway_held_bytes{use="output",instance="bad"}', values: 20x20}
      - {series: 'eightway_loop_delay_seconds{instance="good"}', values: 0.01x20}
      - {series: 'eightway_loop_delay_seconds{instance="bad"}', values: 0.2x20}
      - {series: 'eightway_memory_limit_bytes{instance="good"}', values: 100x20}
      - {series: 'eightway_memory_limit_bytes{instance="bad"}', values: 100x20}
      - {series: 'eightway_refusals_total{reason="busy",instance="good"}', values: 0 5x19}
      - {series: 'eightway_refusals_total{reason="busy",instance="bad"}', values: 0+1x20}
      - {series: 'eightway_drops_total{reason="recipient_stuck",instance="good"}', values: 0 5x19}
      - {series: 'eightway_drops_total{reason="recipient_stuck",instance="bad"}', values: 0+1x20}
      - {series: 'eightway_process_open_fds{instance="good"}', values: 10x20}
      - {series: 'eightway_process_open_fds{instance="bad"}', values: 90x20}
      - {series: 'eightway_process_max_fds{instance="good"}', values: 100x20}
      - {series: 'eightway_process_max_fds{instance="bad"}', values: 100x20}
      - {series: 'eightway_store_ok{instance="good"}', values: 1x20}
      - {series: 'eightway_store_ok{instance="bad"}', values: 0x20}
      - {series: 'eightway_store_faults_total{instance="good"}', values: 0x20}
      - {series: 'eightway_store_faults_total{instance="bad"}', values: 0 1x19}
      - {series: 'eightway_store_lag_seconds{instance="good"}', values: 30x20}
      - {series: 'eightway_store_lag_seconds{instance="bad"}', values: 0+60x20}
      - {series: 'eightway_store_size_ratio{instance="good"}', values: 0.8x20}
      - {series: 'eightway_store_size_ratio{instance="bad"}', values: 0.95x20}
      - {series: 'eightway_store_missing_files{instance="good"}', values: 0x15 1x5}
      - {series: 'eightway_store_missing_files{instance="bad"}', values: 1x20}
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples: [{labels: '{instance="bad"}', value: 19}]

  # Each instance has one trouble of the store, or none that lasts or is recent.
  - interval: 1m
    input_series:
      - {series: 'eightway_store_ok{instance="full"}', values: 1x84 0x5}
      - {series: 'eightway_store_ok{instance="blip"}', values: 1x89 0}
      - {series: 'eightway_store_faults_total{instance="damaged"}', values: 0x59 1x30}
      - {series: 'eightway_uptime_seconds{instance="damaged"}', values: 0+60x90}
      # Damage that is found at the start is counted before the first scrape.
      - {series: 'eightway_store_faults_total{instance="damaged-at-start"}', values: _x80 1x10}
      - {series: 'eightway_uptime_seconds{instance="damaged-at-start"}', values: _x80 0+60x10}
      - {series: 'eightway_store_faults_total{instance="long-ago"}', values: 0 1x89}
      - {series: 'eightway_uptime_seconds{instance="long-ago"}', values: 0+60x90}
      - {series: 'eightway_store_lag_seconds{instance="behind"}', values: 0x79 60+60x10}
      - {series: 'eightway_store_lag_seconds{instance="catching-up"}', values: 0x81 60+60x8}
      - {series: 'eightway_store_size_ratio{instance="at-size"}', values: 0.5x74 0.95x15}
      - {series: 'eightway_store_size_ratio{instance="burst"}', values: 0.5x84 0.95x5}
      - {series: 'eightway_store_size_ratio{instance="keeps-nothing"}', values: 0x90}
    promql_expr_test:
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 90m
        exp_samples:
          - {labels: '{alertname="EightwayNotKeeping",instance="full"}', value: 1}
          - {labels: '{alertname="EightwayStoreFaults",instance="damaged"}', value: 1}
          - {labels: '{alertname="EightwayStoreFaults",instance="damaged-at-start"}', value: 1}
          - {labels: '{alertname="EightwayStoreBehind",instance="behind"}', value: 1}
          - {labels: '{alertname="EightwayStoreAtSize",instance="at-size"}', value: 1}
