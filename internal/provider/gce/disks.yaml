# The disk types that each machine family can attach, as GKE's autoscaler of 2026-08-21 lists them
# (github.com/GoogleCloudPlatform/cluster-autoscaler, Apache License 2.0). Some are only for ordinary machines, and some
# only for confidential ones.
a2:
  any: [pd-balanced, pd-extreme, pd-ssd, pd-standard]
  ordinary: [hyperdisk-ml]
  confidential: [hyperdisk-balanced]
a3:
  any: [pd-balanced, pd-ssd]
  ordinary: [hyperdisk-balanced, hyperdisk-balanced-high-availability, hyperdisk-extreme, hyperdisk-ml, hyperdisk-throughput]
a4:
  any: [hyperdisk-ml]
  ordinary: [hyperdisk-balanced, hyperdisk-extreme]
a4x:
  any: [hyperdisk-ml]
  ordinary: [hyperdisk-balanced, hyperdisk-extreme]
c2:
  any: [pd-balanced, pd-extreme, pd-ssd, pd-standard]
c2d:
  any: [pd-balanced, pd-extreme, pd-ssd, pd-standard]
c3:
  any: [pd-balanced, pd-extreme, pd-ssd]
  ordinary: [hyperdisk-balanced, hyperdisk-balanced-high-availability, hyperdisk-extreme, hyperdisk-ml, hyperdisk-throughput]
c3d:
  any: [pd-balanced, pd-ssd]
  ordinary: [hyperdisk-balanced, hyperdisk-balanced-high-availability, hyperdisk-extreme, hyperdisk-ml, hyperdisk-throughput]
c4:
  any: [hyperdisk-ml]
  ordinary: [hyperdisk-balanced, hyperdisk-balanced-high-availability, hyperdisk-extreme, hyperdisk-throughput]
c4a:
  any: [hyperdisk-ml]
  ordinary: [hyperdisk-balanced, hyperdisk-balanced-high-availability, hyperdisk-extreme, hyperdisk-throughput]
c4d:
  any: [hyperdisk-ml]
  ordinary: [hyperdisk-balanced, hyperdisk-balanced-high-availability, hyperdisk-extreme]
c4n:
  ordinary: [hyperdisk-balanced, hyperdisk-balanced-high-availability, hyperdisk-extreme, hyperdisk-ml, hyperdisk-throughput]
ct3:
  any: [pd-balanced, pd-ssd, pd-standard]
ct3p:
  any: [pd-balanced, pd-ssd, pd-standard]
ct4l:
  any: [pd-balanced, pd-extreme, pd-ssd, pd-standard]
  confidential: [hyperdisk-balanced]
ct4p:
  any: [pd-balanced, pd-extreme, pd-ssd, pd-standard]
  confidential: [hyperdisk-balanced]
ct5l:
  any: [hyperdisk-ml, pd-balanced, pd-ssd]
  confidential: [hyperdisk-balanced]
ct5lp:
  any: [pd-balanced, pd-ssd]
  ordinary: [hyperdisk-ml]
  confidential: [hyperdisk-balanced]
ct5p:
  any: [pd-balanced, pd-ssd]
  ordinary: [hyperdisk-ml]
  confidential: [hyperdisk-balanced]
ct6e:
  ordinary: [hyperdisk-balanced, hyperdisk-ml]
e2:
  any: [hyperdisk-balanced-high-availability, hyperdisk-throughput, pd-balanced, pd-extreme, pd-ssd, pd-standard]
e4:
  any: [hyperdisk-balanced, hyperdisk-balanced-high-availability, hyperdisk-ml, hyperdisk-throughput]
e4a:
  any: [hyperdisk-balanced, hyperdisk-ml, hyperdisk-throughput]
g2:
  any: [hyperdisk-throughput, pd-balanced, pd-ssd, pd-standard]
  ordinary: [hyperdisk-ml]
g4:
  any: [hyperdisk-balanced, hyperdisk-balanced-high-availability, hyperdisk-extreme, hyperdisk-throughput]
h3:
  any: [hyperdisk-throughput, pd-balanced]
  ordinary: [hyperdisk-balanced]
h4d:
  ordinary: [hyperdisk-balanced, hyperdisk-balanced-high-availability]
m1:
  any: [pd-balanced, pd-extreme, pd-ssd, pd-standard]
  ordinary: [hyperdisk-balanced, hyperdisk-extreme]
m2:
  any: [pd-balanced, pd-extreme, pd-ssd, pd-standard]
  ordinary: [hyperdisk-balanced, hyperdisk-extreme]
m3:
  any: [pd-balanced, pd-extreme, pd-ssd, pd-standard]
  ordinary: [hyperdisk-balanced, hyperdisk-balanced-high-availability, hyperdisk-extreme, hyperdisk-throughput]
m4:
  ordinary: [hyperdisk-balanced, hyperdisk-extreme]
n1:
  any: [pd-balanced, pd-extreme, pd-ssd, pd-standard]
n2:
  any: [pd-balanced, pd-extreme, pd-ssd, pd-standard]
  ordinary: [hyperdisk-throughput]
n2d:
  any: [pd-balanced, pd-extreme, pd-ssd, pd-standard]
  ordinary: [hyperdisk-throughput]
  confidential: [hyperdisk-balanced]
n4:
  any: [hyperdisk-ml]
  ordinary: [hyperdisk-balanced, hyperdisk-balanced-high-availability, hyperdisk-throughput]
n4a:
  ordinary: [hyperdisk-balanced, hyperdisk-balanced-high-availability, hyperdisk-ml, hyperdisk-throughput]
t2a:
  any: [pd-balanced, pd-extreme, pd-ssd, pd-standard]
t2d:
  any: [pd-balanced, pd-ssd, pd-standard]
  ordinary: [hyperdisk-throughput]
tpu7:
  ordinary: [hyperdisk-balanced, hyperdisk-extreme, pd-balanced]
tpu7x:
  any: [hyperdisk-ml, hyperdisk-throughput]
  ordinary: [hyperdisk-balanced, hyperdisk-extreme]
z3:
  any: [hyperdisk-throughput, pd-balanced, pd-ssd]
  ordinary: [hyperdisk-balanced, hyperdisk-balanced-high-availability, hyperdisk-extreme]
z4d:
  any: [hyperdisk-balanced, hyperdisk-balanced-high-availability, hyperdisk-extreme, hyperdisk-throughput]
  ordinary: [hyperdisk-ml]
