version: 1
description: A group grows to a raised minimum.
duration: 5m
flags: [--enforce-node-group-min-size]
groups:
  - {name: workers, max: 5, cpu: 4, memory: 16Gi}
events:
  - {at: 1m, group: workers, set: {min: 1}}

# expect 1: call resize
# expect 1 from 1m by 1m10s: call resize workers from 0 to 1
