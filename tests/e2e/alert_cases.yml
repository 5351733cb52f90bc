# For `promtool test rules`. Each case is quiet at first, on figures that look alike, and then fires.
rule_files:
  - ../../ops/monitoring/alerts.yml

tests:
  - interval: 1m
    input_series:
      - series: 'up{job="paddock-node", instance="n"}'
        values: 1x9 0x10
      - series: 'up{job="other"}'
        values: 0x20
    alert_rule_test:
      - { alertname: PaddockServiceDown, eval_time: 11m, exp_alerts: [] }
      - alertname: PaddockServiceDown
        eval_time: 13m
        exp_alerts:
          - exp_labels: { severity: critical, job: paddock-node, instance: n }
            exp_annotations:
              summary: "paddock-node at n cannot be scraped."
              description: "Read its log. If all APIs are named at once, look at Postgres and at the key first."

  - interval: 1m
    input_series:
      - series: 'process_start_time_seconds{job="paddock-api", instance="a"}'
        values: 1x4 2x4 3 4x5
    alert_rule_test:
      - { alertname: PaddockServiceRestarting, eval_time: 10m, exp_alerts: [] }
      - alertname: PaddockServiceRestarting
        eval_time: 12m
        exp_alerts:
          - exp_labels: { severity: warning, job: paddock-api, instance: a }
            exp_annotations:
              summary: "paddock-api at a keeps restarting."
              description: "The last line that it logs before each start says why."

  - interval: 1m
    input_series:
      - series: 'process_open_fds{job="paddock-api", instance="a"}'
        values: 700x9 900x10
      - series: 'process_max_fds{job="paddock-api", instance="a"}'
        values: 1000x20
    alert_rule_test:
      - { alertname: PaddockDescriptorsRunOut, eval_time: 14m, exp_alerts: [] }
      - alertname: PaddockDescriptorsRunOut
        eval_time: 16m
        exp_alerts:
          - exp_labels: { severity: warning, job: paddock-api, instance: a }
            exp_annotations:
              summary: "paddock-api at a has used most of its descriptors."
              description: "Raise its hard limit on open files."

  - interval: 1m
    input_series:
      - series: 'paddock_scheduler_database_up{job="paddock-scheduler", instance="s"}'
        values: 0x20
      - series: 'paddock_scheduler_database_up{instance="t"}'
        values: 1x9 0x10
    alert_rule_test:
      - { alertname: PaddockDatabaseUnusable, eval_time: 9m, exp_alerts: [] }
      - alertname: PaddockDatabaseUnusable
        eval_time: 12m
        exp_alerts:
          - exp_labels: { severity: critical }
            exp_annotations:
              summary: "No scheduler can use Postgres."
              description: "Nothing new starts meanwhile. The schedulers log the cause."

  - interval: 1m
    input_series:
      - series: 'paddock_api_database_connections_busy{job="paddock-api", instance="a"}'
        values: 4x9 16x20
      - series: 'paddock_api_database_connections_limit{job="paddock-api", instance="a"}'
        values: 16x30
    alert_rule_test:
      - { alertname: PaddockDatabasePoolFull, eval_time: 14m, exp_alerts: [] }
      - alertname: PaddockDatabasePoolFull
        eval_time: 22m
        exp_alerts:
          - exp_labels: { severity: warning, job: paddock-api, instance: a }
            exp_annotations:
              summary: "Requests at a queue for the database."
              description: "Look for slow statements, or raise --database-connections."

  - interval: 1m
    input_series:
      - series: 'paddock_api_requests_total{action="sandbox.create", code="2xx"}'
        values: 0+100x30
      - series: 'paddock_api_requests_total{action="preview", code="500"}'
        values: 0+900x30
      - series: 'paddock_api_requests_total{action="sandbox.get", code="404"}'
        values: 0+50x30
      - series: 'paddock_api_requests_total{action="sandbox.create", code="503"}'
        values: 0x14 30+30x15
    alert_rule_test:
      - { alertname: PaddockApiErrors, eval_time: 14m, exp_alerts: [] }
      - alertname: PaddockApiErrors
        eval_time: 25m
        exp_alerts:
          - exp_labels: { severity: critical }
            exp_annotations:
              summary: "More than 5% of requests fail through no fault of the caller."
              description: "The APIs log each of them as a warning, with its request id."

  - interval: 1m
    input_series:
      - series: 'paddock_region_has_leader{job="paddock-api", instance="a", region="eu"}'
        values: 1x9 0x10
      - series: 'paddock_region_has_leader{job="paddock-api", instance="a", region="retired"}'
        values: 0x20
      - series: 'paddock_region_nodes{job="paddock-api", instance="a", region="eu", health="ready"}'
        values: 2x20
      - series: 'paddock_region_nodes{job="paddock-api", instance="a", region="retired", health="ready"}'
        values: 0x20
    alert_rule_test:
      - { alertname: PaddockRegionHasNoLeader, eval_time: 9m, exp_alerts: [] }
      - alertname: PaddockRegionHasNoLeader
        eval_time: 12m
        exp_alerts:
          - exp_labels: { severity: critical, region: eu }
            exp_annotations:
              summary: "No scheduler leads region eu."
              description: "Sandboxes run on, but none starts, pauses or is removed. Start a scheduler there."

  - interval: 1m
    input_series:
      - series: 'paddock_region_nodes{job="paddock-api", instance="a", region="eu", health="unreachable"}'
        values: 0x3 1 0x4 1x10
      - series: 'paddock_region_nodes{job="paddock-api", instance="b", region="eu", health="unreachable"}'
        values: 0x3 1 0x4 1x10
      - series: 'paddock_region_nodes{job="paddock-api", instance="a", region="us", health="ready"}'
        values: 3x20
    alert_rule_test:
      - { alertname: PaddockNodeUnreachable, eval_time: 6m, exp_alerts: [] }
      - alertname: PaddockNodeUnreachable
        eval_time: 13m
        exp_alerts:
          - exp_labels: { severity: critical, region: eu }
            exp_annotations:
              summary: "A node of region eu does not answer."
              description: "'paddock node list' names it. Its sandboxes are lost after --node-grace."

  - interval: 1m
    input_series:
      - series: 'paddock_scheduler_sandboxes_lost_total{job="paddock-scheduler", instance="s"}'
        values: 3x4 0x4 1x5
    alert_rule_test:
      - { alertname: PaddockSandboxesLost, eval_time: 9m, exp_alerts: [] }
      - alertname: PaddockSandboxesLost
        eval_time: 11m
        exp_alerts:
          - exp_labels: { severity: critical }
            exp_annotations:
              summary: "Sandboxes were lost with their node."
              description: "'paddock list --state ended' says which, and why."

  - interval: 1m
    input_series:
      - series: 'paddock_region_quarantined_sandboxes{job="paddock-api", instance="a", region="eu"}'
        values: 0x4 2x10
    alert_rule_test:
      - { alertname: PaddockSandboxesQuarantined, eval_time: 9m, exp_alerts: [] }
      - alertname: PaddockSandboxesQuarantined
        eval_time: 11m
        exp_alerts:
          - exp_labels: { severity: warning, region: eu }
            exp_annotations:
              summary: "Nodes of region eu have sandboxes that the database lacks."
              description: "It was restored or failed over. 'paddock node get' lists them; 'paddock node release' kills them."

  - interval: 1m
    input_series:
      - series: 'paddock_node_ends_total{job="paddock-node", instance="n", reason="killed"}'
        values: 0+50x30
      - series: 'paddock_node_ends_total{job="paddock-node", instance="n", reason="crashed"}'
        values: 0x9 1x9 3+3x10
    alert_rule_test:
      - { alertname: PaddockSandboxesCrashing, eval_time: 19m, exp_alerts: [] }
      - alertname: PaddockSandboxesCrashing
        eval_time: 25m
        exp_alerts:
          - exp_labels: { severity: warning, instance: n }
            exp_annotations:
              summary: "Sandboxes crash or fail to start on n."
              description: "Read the node's log, and run 'paddock-node doctor' there."

  - interval: 1m
    input_series:
      - series: 'paddock_scheduler_operations_total{job="paddock-scheduler", instance="s", kind="start", outcome="ok"}'
        values: 0+9x20
      - series: 'paddock_scheduler_operations_total{job="paddock-scheduler", instance="s", kind="start", outcome="unavailable"}'
        values: 0x9 2x10
    alert_rule_test:
      - { alertname: PaddockNoRoom, eval_time: 9m, exp_alerts: [] }
      - alertname: PaddockNoRoom
        eval_time: 11m
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations:
              summary: "New sandboxes are refused for want of a node with room."
              description: "Add or uncordon a node, or raise --memory-overcommit."

  - interval: 1m
    input_series:
      - series: 'paddock_scheduler_operation_duration_seconds_bucket{kind="start", le="10"}'
        values: 0+10x14 145+5x25
      - series: 'paddock_scheduler_operation_duration_seconds_bucket{kind="start", le="30"}'
        values: 0+10x40
      - series: 'paddock_scheduler_operation_duration_seconds_bucket{kind="start", le="+Inf"}'
        values: 0+10x40
    alert_rule_test:
      - { alertname: PaddockStartsSlow, eval_time: 20m, exp_alerts: [] }
      - alertname: PaddockStartsSlow
        eval_time: 35m
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations:
              summary: "One start in twenty takes more than 10 s."
              description: "Look at the nodes' waiting tasks, and at fetches from the object store."

  - interval: 1m
    input_series:
      - series: 'paddock_region_oldest_operation_seconds{job="paddock-api", instance="a", region="eu"}'
        values: 0+60x30
    alert_rule_test:
      - { alertname: PaddockOperationStuck, eval_time: 20m, exp_alerts: [] }
      - alertname: PaddockOperationStuck
        eval_time: 22m
        exp_alerts:
          - exp_labels: { severity: warning, region: eu }
            exp_annotations:
              summary: "An operation in region eu has been open for over 15 minutes."
              description: "Only kills and a few others wait that long: a node is silent, or keeps failing them."

  - interval: 1m
    input_series:
      - series: 'paddock_node_disk_free_bytes{job="paddock-node", instance="n"}'
        values: 11x9 9x10
      - series: 'paddock_node_disk_size_bytes{job="paddock-node", instance="n"}'
        values: 100x20
    alert_rule_test:
      - { alertname: PaddockNodeDiskLow, eval_time: 14m, exp_alerts: [] }
      - alertname: PaddockNodeDiskLow
        eval_time: 16m
        exp_alerts:
          - exp_labels: { severity: warning, job: paddock-node, instance: n }
            exp_annotations:
              summary: "The disk of n is more than 90% full."
              description: "Writes and pauses fail on a full disk. Delete snapshots, or drain the node."

  - interval: 1m
    input_series:
      - series: 'paddock_node_transfers_total{job="paddock-node", instance="n", action="upload", outcome="ok"}'
        values: 0+5x50
      - series: 'paddock_node_transfers_total{job="paddock-node", instance="n", action="upload", outcome="unavailable"}'
        values: 0 1x18 2+1x30
    alert_rule_test:
      - { alertname: PaddockTransfersFailing, eval_time: 18m, exp_alerts: [] }
      - alertname: PaddockTransfersFailing
        eval_time: 40m
        exp_alerts:
          - exp_labels: { severity: warning, instance: n }
            exp_annotations:
              summary: "n cannot use the object store."
              description: "What it pauses meanwhile is not safe from its loss. The scheduler logs the cause."

  - interval: 1m
    input_series:
      - series: 'paddock_region_damaged_artifacts{job="paddock-api", instance="a", region="eu"}'
        values: 0 1x30
    alert_rule_test:
      - { alertname: PaddockArtifactsDamaged, eval_time: 15m, exp_alerts: [] }
      - alertname: PaddockArtifactsDamaged
        eval_time: 17m
        exp_alerts:
          - exp_labels: { severity: critical, region: eu }
            exp_annotations:
              summary: "Artifacts of region eu stay damaged in the object store."
              description: "No node has been able to upload them again. Restore them from a backup."
