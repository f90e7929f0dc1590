version: 1
description: Nodes whose IDs match no machine stay, and each says so.
duration: 30m
flags: [--scale-down-unneeded-time=30s]
groups:
  - {name: workers, min: 1, size: 3, cpu: 16, memory: 64Gi, joins: {providerID: "baremetalhost:///"}}

# expect 0: call
# expect 1 at 30m: node workers-1 keep .*baremetalhost:///workers-1
# expect 1 at 30m: node workers-2 keep .*baremetalhost:///workers-2
# expect 1 at 30m: node workers-3 keep .*baremetalhost:///workers-3
