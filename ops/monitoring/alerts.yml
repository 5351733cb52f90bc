# Every API reports the same paddock_region_* figures, hence the `max by`.
groups:
  - name: paddock
    rules:
      - alert: PaddockServiceDown
        expr: up{job=~"paddock-.*"} == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.job }} at {{ $labels.instance }} cannot be scraped."
          description: "Read its log. If all APIs are named at once, look at Postgres and at the key first."

      - alert: PaddockServiceRestarting
        expr: changes(process_start_time_seconds{job=~"paddock-.*"}[15m]) > 2
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.job }} at {{ $labels.instance }} keeps restarting."
          description: "The last line that it logs before each start says why."

      - alert: PaddockDescriptorsRunOut
        expr: process_open_fds{job=~"paddock-.*"} / process_max_fds > 0.8
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.job }} at {{ $labels.instance }} has used most of its descriptors."
          description: "Raise its hard limit on open files."

      - alert: PaddockDatabaseUnusable
        expr: max(paddock_scheduler_database_up) == 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "No scheduler can use Postgres."
          description: "Nothing new starts meanwhile. The schedulers log the cause."

      - alert: PaddockDatabasePoolFull
        expr: >-
          avg_over_time(paddock_api_database_connections_busy[5m])
          / paddock_api_database_connections_limit > 0.9
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "Requests at {{ $labels.instance }} queue for the database."
          description: "Look for slow statements, or raise --database-connections."

      - alert: PaddockApiErrors
        expr: >-
          sum(rate(paddock_api_requests_total{code=~"500|503|504", action!~"preview|readiness"}[5m]))
          / sum(rate(paddock_api_requests_total{action!~"preview|readiness|health|metrics"}[5m])) > 0.05
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "More than 5% of requests fail through no fault of the caller."
          description: "The APIs log each of them as a warning, with its request id."

      - alert: PaddockRegionHasNoLeader
        expr: >-
          max by (region) (paddock_region_has_leader) == 0
          and sum by (region) (paddock_region_nodes) > 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "No scheduler leads region {{ $labels.region }}."
          description: "Sandboxes run on, but none starts, pauses or is removed. Start a scheduler there."

      - alert: PaddockNodeUnreachable
        expr: max by (region) (paddock_region_nodes{health=~"unreachable|lost"}) > 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "A node of region {{ $labels.region }} does not answer."
          description: "'paddock node list' names it. Its sandboxes are lost after --node-grace."

      - alert: PaddockSandboxesLost
        expr: sum(increase(paddock_scheduler_sandboxes_lost_total[15m])) > 0
        labels: { severity: critical }
        annotations:
          summary: "Sandboxes were lost with their node."
          description: "'paddock list --state ended' says which, and why."

      - alert: PaddockSandboxesQuarantined
        expr: max by (region) (paddock_region_quarantined_sandboxes) > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "Nodes of region {{ $labels.region }} have sandboxes that the database lacks."
          description: "It was restored or failed over. 'paddock node get' lists them; 'paddock node release' kills them."

      - alert: PaddockSandboxesCrashing
        expr: >-
          sum by (instance) (increase(paddock_node_ends_total{reason=~"crashed|failed"}[15m])) > 5
        labels: { severity: warning }
        annotations:
          summary: "Sandboxes crash or fail to start on {{ $labels.instance }}."
          description: "Read the node's log, and run 'paddock-node doctor' there."

      - alert: PaddockNoRoom
        expr: >-
          sum(increase(paddock_scheduler_operations_total{kind="start", outcome="unavailable"}[10m])) > 0
        labels: { severity: warning }
        annotations:
          summary: "New sandboxes are refused for want of a node with room."
          description: "Add or uncordon a node, or raise --memory-overcommit."

      - alert: PaddockStartsSlow
        expr: >-
          histogram_quantile(0.95, sum by (le)
          (rate(paddock_scheduler_operation_duration_seconds_bucket{kind="start"}[10m]))) > 10
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "One start in twenty takes more than 10 s."
          description: "Look at the nodes' waiting tasks, and at fetches from the object store."

      - alert: PaddockOperationStuck
        expr: max by (region) (paddock_region_oldest_operation_seconds) > 900
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "An operation in region {{ $labels.region }} has been open for over 15 minutes."
          description: "Only kills and a few others wait that long: a node is silent, or keeps failing them."

      - alert: PaddockNodeDiskLow
        expr: paddock_node_disk_free_bytes / paddock_node_disk_size_bytes < 0.1
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "The disk of {{ $labels.instance }} is more than 90% full."
          description: "Writes and pauses fail on a full disk. Delete snapshots, or drain the node."

      - alert: PaddockTransfersFailing
        expr: sum by (instance) (rate(paddock_node_transfers_total{outcome!="ok"}[5m])) > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} cannot use the object store."
          description: "What it pauses meanwhile is not safe from its loss. The scheduler logs the cause."

      - alert: PaddockArtifactsDamaged
        expr: max by (region) (paddock_region_damaged_artifacts) > 0
        for: 15m
        labels: { severity: critical }
        annotations:
          summary: "Artifacts of region {{ $labels.region }} stay damaged in the object store."
          description: "No node has been able to upload them again. Restore them from a backup."
