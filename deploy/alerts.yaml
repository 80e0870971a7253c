# Prometheus alert rules. They expect relays to be scraped under the job name "eightway".
groups:
  - name: eightway
    rules:
      - alert: EightwayDown
        expr: up{job="eightway"} == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: The relay does not answer.
      - alert: EightwayRestarting
        expr: resets(eightway_uptime_seconds[30m]) > 2
        labels: {severity: warning}
        annotations:
          summary: The relay has restarted three times in 30 minutes. Read its log.
      - alert: EightwayConfigNotLoaded
        expr: eightway_config_ok == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The last reload failed, and so would a restart. Run `eightway check`.
      - alert: EightwaySetUpFault
        expr: eightway_warnings > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Something is set up wrong, or a certificate is running out. Run `eightway doctor`.
      - alert: EightwayDiscoveryDown
        expr: eightway_discovery_ok == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Avahi is missing, so peers cannot find this relay by themselves.
      - alert: EightwayLinkDown
        expr: eightway_links_down > 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: A listed or discovered relay cannot be linked to. `eightway status` says why.
      - alert: EightwayBackboneDown
        expr: eightway_backbone_ok == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: NATS cannot be reached, so other sites are cut off. `eightway status` says why.
      - alert: EightwayRelayLost
        expr: eightway_reachable_relays < max_over_time(eightway_reachable_relays[1h])
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: Fewer relays are in reach than within the last hour.
      - alert: EightwayServiceNotShared
        expr: eightway_unshared_services > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Linked relays disagree on a service. `eightway status` says how.
      - alert: EightwayNotKeeping
        expr: eightway_store_ok == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: The store has a fault, such as a full disk, so nothing is kept. `eightway status` says why.
      - alert: EightwayStoreFaults
        expr: increase(eightway_store_faults_total[1h]) > 0 or (eightway_store_faults_total > 0 and eightway_uptime_seconds < 3600)
        labels: {severity: warning}
        annotations:
          summary: The store has had a fault, or was found damaged. Read the log.
      - alert: EightwayStoreBehind
        expr: eightway_store_lag_seconds > 600
        labels: {severity: warning}
        annotations:
          summary: For ten minutes this box has lacked something that another box in reach keeps.
      - alert: EightwayStoreLacksFiles
        expr: eightway_store_missing_files > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: For ten minutes this box has lacked a shared file, and its readers wait for it.
      - alert: EightwayStoreAtSize
        expr: eightway_store_size_ratio > 0.9
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Over 90% of keep.size is taken, where the oldest goes before its time.
      - alert: EightwayNearPeerLimit
        expr: eightway_peers > 0.9 * eightway_peers_limit
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Over 90% of limits.peers is taken.
      - alert: EightwaySlowLoop
        expr: eightway_loop_delay_seconds > 0.05
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Turns of the loop keep taking over 50 ms. The box is short of CPU, or is swapping.
      - alert: EightwayShortOfMemory
        expr: sum without (use) (eightway_held_bytes) > 0.4 * eightway_memory_limit_bytes
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: What is held is near half of limits.memory, where senders are slowed.
      - alert: EightwayRefusingPeers
        expr: increase(eightway_refusals_total{reason="busy"}[5m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Peers keep being refused at a limit. The log names it.
      - alert: EightwayGivingUpMessages
        expr: increase(eightway_drops_total{reason="recipient_stuck"}[5m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Senders keep giving up reliable messages for stuck peers.
      - alert: EightwayNearFileLimit
        expr: eightway_process_open_fds > 0.8 * eightway_process_max_fds
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Over 80% of the file descriptors are in use.
