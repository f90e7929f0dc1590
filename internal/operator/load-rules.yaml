# The load of nodes, from node-exporter and kube-state-metrics. The label instance is a node's name.
groups:
  - name: bellows-load.rules
    interval: 30s
    rules:
      - record: bellows:node_load:avg1m
        labels: {signal: cpu}
        expr: 1 - avg by (instance) (rate(node_cpu_seconds_total{mode="idle"}[1m]))
      - record: bellows:node_load:avg1m
        labels: {signal: memory}
        expr: >-
          1 - max by (instance) (avg_over_time(node_memory_MemAvailable_bytes[1m]))
          / max by (instance) (label_replace(kube_node_status_allocatable{resource="memory"} > 0, "instance", "$1", "node", "(.+)"))
      # On a node that is at most 70% used, pressure comes from pods at their own limits, and a move would not help.
      - record: bellows:node_load:avg1m
        labels: {signal: cpu_pressure}
        expr: >-
          max by (instance) (rate(node_pressure_cpu_waiting_seconds_total[1m]))
          * on (instance) (bellows:node_load:avg1m{signal="cpu"} > bool 0.7)
      - record: bellows:node_load:avg1m
        labels: {signal: memory_pressure}
        expr: >-
          max by (instance) (rate(node_pressure_memory_waiting_seconds_total[1m]))
          * on (instance) (bellows:node_load:avg1m{signal="memory"} > bool 0.7)
      - record: bellows:workers_load:avg1m
        expr: >-
          avg by (signal) (bellows:node_load:avg1m
          and on (instance) label_replace(kube_node_role{role="worker"}, "instance", "$1", "node", "(.+)"))
      # Three times the distance from the average worker, over the signals in which a node is above it.
      - record: bellows:node_excess_load:avg1m
        expr: >-
          clamp_max(3 * sqrt(sum by (instance) (
          clamp_min(bellows:node_load:avg1m - on (signal) group_left () bellows:workers_load:avg1m, 0) ^ 2)), 1)
      # Once the workers are 80% busy, only pressure tells them apart.
      - record: bellows:node_cpu_load_or_pressure:avg1m
        expr: >-
          clamp(max by (instance) (
          bellows:node_load:avg1m{signal="cpu"} and on () bellows:workers_load:avg1m{signal="cpu"} < 0.8
          or on (instance) bellows:node_load:avg1m{signal="cpu_pressure"}), 0, 1)
      - alert: BellowsNodePressureMissing
        expr: >-
          count(bellows:node_load:avg1m{signal="cpu"} unless on (instance) node_pressure_cpu_waiting_seconds_total
          and on (instance) label_replace(kube_node_role{role="worker"}, "instance", "$1", "node", "(.+)"))
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: '{{ $value }} workers report no pressure stall information, so they are balanced by utilization alone.'
          description: Give the workers the kernel argument psi=1.
