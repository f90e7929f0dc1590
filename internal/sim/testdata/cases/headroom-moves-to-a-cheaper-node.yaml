version: 1
description: Consolidation replaces an empty node that holds headroom. It goes once the new one is usable.
duration: 30m
flags: ["--headroom=replicas=1,cpu=1", --consolidate]
groups:
  - {name: large, size: 1, cpu: 8, memory: 32Gi, price: 0.4, boot: 1m}
  - {name: small, size: 0, cpu: 2, memory: 8Gi, price: 0.1, boot: 3m}

# expect 0: record cancel-scale-down
# expect 1: call resize
# expect 1: record remove started large
# expect 1 at 12m: demand headroom/1 met
# expect 1 at 30m: group large target 0
