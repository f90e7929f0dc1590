version: 1
description: A large node runs one small pod, and a group of small nodes is empty.
duration: 90m
flags: [--consolidate]
groups:
  - {name: large, size: 1, cpu: 16, memory: 64Gi, price: 0.8}
  - {name: small, cpu: 2, memory: 8Gi, price: 0.1}
workloads:
  - {name: web, cpu: 1}

# expect 1 at 5m: node large-1 keep .*NotUnneededLongEnough
# expect 1 at 630s: node large-1 keep .*AwaitingNewNodes
# expect 1 from 10m by 11m: call resize small from 0 to 1
# expect 1: call resize
# expect 1: record scale-up done small Consolidation: .*replacing 1 node with 1 saves 0.70 an hour and moves 1 pod
# expect 0 by 650s: call evict
# expect 1: call evict
# expect 1 by 13m: call remove
# expect 0 from 13m: call (resize|evict|remove|update)
# expect 1: pod default/web-2 bound to small-1
