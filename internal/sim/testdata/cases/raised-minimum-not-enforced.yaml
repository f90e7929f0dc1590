version: 1
description: A group under its minimum says so, and names the flag that would grow it.
duration: 5m
groups:
  - {name: workers, max: 5, cpu: 4, memory: 16Gi}
events:
  - {at: 1m, group: workers, set: {min: 1}}

# expect 0: call
# expect 1 at 1m10s: group workers target 0 .*BelowMinimum.*--enforce-node-group-min-size
