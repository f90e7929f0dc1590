# Compute Engine's list prices, in US dollars an hour, without discounts, licences or persistent disks.
#
# Sources, all under the Apache License 2.0:
#  [1] Google's price list as gcloud-compute.com tabulates it, in the copy of 2026-08-03 that
#      github.com/cloudpilot-ai/karpenter-provider-gcp keeps in pkg/providers/pricing/initial-prices.json.
#  [2] GKE's autoscaler, github.com/GoogleCloudPlatform/cluster-autoscaler of 2026-08-21, in
#      pkg/cloudprovider/gke/machinetypes. The prices that it marks as placeholders are left out.
#  [3] cluster-autoscaler, github.com/kubernetes/autoscaler of 2026-08-22, in cloudprovider/gce/gce_price_info.go.
date: "2026-08-03"
region: us-central1

# What a custom machine type costs, as a multiple of its family's rates [2].
customPremium: 1.05
# One GiB of local SSD [3].
localSSD: {regular: 0.00010959, spot: 0.00006575}

# One vCPU and one GiB of memory, solved from the family's machine types in [1]. Where those do not tell the two apart,
# the rates are from [2], with the spot discount of [1] if it has the family.
families:
  a2: {cpu: {regular: 0.031611, spot: 0.016591}, memory: {regular: 0.004237, spot: 0.002224}}
  a3: {cpu: {regular: 0.02466, spot: 0.014104}, memory: {regular: 0.002147, spot: 0.001228}}
  c2: {cpu: {regular: 0.03398, spot: 0.016221}, memory: {regular: 0.00455, spot: 0.002172}}
  c2d: {cpu: {regular: 0.029563, spot: 0.00993}, memory: {regular: 0.003959, spot: 0.00133}}
  c3: {cpu: {regular: 0.03465, spot: 0.00849}, memory: {regular: 0.003938, spot: 0.000965}}
  c3d: {cpu: {regular: 0.029563, spot: 0.00659}, memory: {regular: 0.003959, spot: 0.000882}}
  c4: {cpu: {regular: 0.03465, spot: 0.02079}, memory: {regular: 0.003938, spot: 0.002363}}
  c4a: {cpu: {regular: 0.03086, spot: 0.01334}, memory: {regular: 0.00351, spot: 0.001517}}
  c4d: {cpu: {regular: 0.032704, spot: 0.01148}, memory: {regular: 0.003753, spot: 0.001317}}
  c4n: {cpu: {regular: 0.05544, spot: 0.022176}, memory: {regular: 0.006301, spot: 0.00252}}
  e2: {cpu: {regular: 0.021812, spot: 0.01309}, memory: {regular: 0.002924, spot: 0.001754}}
  e4: {cpu: {regular: 0.021812, spot: 0.013031}, memory: {regular: 0.002924, spot: 0.001747}}
  g2: {cpu: {regular: 0.024988, spot: 0.014047}, memory: {regular: 0.002927, spot: 0.001645}}
  h3: {cpu: {regular: 0.04411, spot: 0.024069}, memory: {regular: 0.00296, spot: 0.001615}}
  h4d: {cpu: {regular: 0.03224, spot: 0.019344}, memory: {regular: 0.00231, spot: 0.001386}}
  m1: {cpu: {regular: 0.0348, spot: 0.00609}, memory: {regular: 0.0051, spot: 0.000893}}
  m2: {cpu: {regular: 0.039324, spot: 0.039324}, memory: {regular: 0.005763, spot: 0.005763}}
  m3: {cpu: {regular: 0.0348, spot: 0.02015}, memory: {regular: 0.0051, spot: 0.002953}}
  m4: {cpu: {regular: 0.018278, spot: 0.010054}, memory: {regular: 0.00457, spot: 0.002514}}
  n1: {cpu: {regular: 0.031611, spot: 0.01115}, memory: {regular: 0.004237, spot: 0.001494}}
  n2: {cpu: {regular: 0.031611, spot: 0.01499}, memory: {regular: 0.004237, spot: 0.00201}}
  n2d: {cpu: {regular: 0.027502, spot: 0.00796}, memory: {regular: 0.003686, spot: 0.001067}}
  n4: {cpu: {regular: 0.03119, spot: 0.0154}, memory: {regular: 0.00354, spot: 0.001748}}
  n4a: {cpu: {regular: 0.02646, spot: 0.01111}, memory: {regular: 0.00301, spot: 0.001264}}
  n4d: {cpu: {regular: 0.02911, spot: 0.01412}, memory: {regular: 0.00331, spot: 0.001606}}
  t2a: {cpu: {regular: 0.0249, spot: 0.010602}, memory: {regular: 0.0034, spot: 0.001448}}
  t2d: {cpu: {regular: 0.027502, spot: 0.01026}, memory: {regular: 0.003686, spot: 0.001375}}
  z3: {cpu: {regular: 0.049653, spot: 0.02154}, memory: {regular: 0.006655, spot: 0.002887}}

# One GPU. Those that attach to N1 are from [3]. The rest are their machine type's price, less its other parts.
gpus:
  nvidia-a100-80gb: {regular: 3.92808, spot: 2.157739}
  nvidia-h100-80gb: {regular: 9.8355, spot: 5.622849}
  nvidia-h100-mega-80gb: {regular: 10.44925, spot: 7.470407}
  nvidia-h200-141gb: {regular: 15.865393, spot: 11.31399}
  nvidia-l4: {regular: 0.560048, spot: 0.314823}
  nvidia-tesla-a100: {regular: 2.933908, spot: 1.539897}
  nvidia-tesla-k80: {regular: 0.45, spot: 0.0375}
  nvidia-tesla-p100: {regular: 1.46, spot: 0.43}
  nvidia-tesla-p4: {regular: 0.6, spot: 0.216}
  nvidia-tesla-t4: {regular: 0.35, spot: 0.11}
  nvidia-tesla-v100: {regular: 2.48, spot: 0.74}

# One TPU chip, by machine family [2]. Its host is not billed.
tpus:
  ct3: {regular: 1.2, spot: 0.6}
  ct3p: {regular: 1.2, spot: 0.6}
  ct4l: {regular: 3.22, spot: 0.97}
  ct4p: {regular: 3.22, spot: 0.97}
  ct5l: {regular: 1.2, spot: 0.6}
  ct5lp: {regular: 1.2, spot: 0.6}
  ct5p: {regular: 4.2, spot: 2.1}
  ct6e: {regular: 2.7, spot: 1.35}

# The machine types that their family's rates do not price, each with the GPUs and local SSDs that come with it.
machineTypes:
  # From [1].
  a2-highgpu-1g: {regular: 3.673385, spot: 1.92802}
  a2-highgpu-2g: {regular: 7.34677, spot: 3.85604}
  a2-highgpu-4g: {regular: 14.69354, spot: 7.71208}
  a2-highgpu-8g: {regular: 29.38708, spot: 15.42416}
  a2-megagpu-16g: {regular: 55.739504, spot: 29.25568}
  a2-ultragpu-1g: {regular: 5.068798, spot: 2.759546}
  a2-ultragpu-2g: {regular: 10.137596, spot: 5.519093}
  a2-ultragpu-4g: {regular: 20.275192, spot: 11.038185}
  a2-ultragpu-8g: {regular: 40.550383, spot: 22.07637}
  a3-highgpu-1g: {regular: 11.06125, spot: 6.326193}
  a3-highgpu-2g: {regular: 22.1225, spot: 12.652385}
  a3-highgpu-4g: {regular: 44.245, spot: 25.30477}
  a3-highgpu-8g: {regular: 88.49, spot: 50.609541}
  c3-standard-4-lssd: {regular: 0.242704, spot: 0.071386}
  c3-standard-8-lssd: {regular: 0.485408, spot: 0.142773}
  c3-standard-22-lssd: {regular: 1.273228, spot: 0.359645}
  c3-standard-44-lssd: {regular: 2.546455, spot: 0.71929}
  c3-standard-88-lssd: {regular: 5.09291, spot: 1.438581}
  c3-standard-176-lssd: {regular: 10.18582, spot: 2.877162}
  c3d-highmem-8-lssd: {regular: 0.530976, spot: 0.131154}
  c3d-highmem-16-lssd: {regular: 1.020856, spot: 0.240322}
  c3d-highmem-30-lssd: {regular: 1.919242, spot: 0.453353}
  c3d-highmem-60-lssd: {regular: 3.838484, spot: 0.906705}
  c3d-highmem-90-lssd: {regular: 5.839917, spot: 1.40403}
  c3d-highmem-180-lssd: {regular: 11.679834, spot: 2.808061}
  c3d-highmem-360-lssd: {regular: 23.359668, spot: 5.616122}
  c3d-standard-8-lssd: {regular: 0.404288, spot: 0.10293}
  c3d-standard-16-lssd: {regular: 0.76748, spot: 0.183874}
  c3d-standard-30-lssd: {regular: 1.444162, spot: 0.347513}
  c3d-standard-60-lssd: {regular: 2.888324, spot: 0.695025}
  c3d-standard-90-lssd: {regular: 4.414677, spot: 1.08651}
  c3d-standard-180-lssd: {regular: 8.829354, spot: 2.173021}
  c3d-standard-360-lssd: {regular: 17.658708, spot: 4.346042}
  c4-highmem-4-lssd: {regular: 0.34287, spot: 0.205728}
  c4-highmem-8-lssd: {regular: 0.603548, spot: 0.362141}
  c4-highmem-16-lssd: {regular: 1.207096, spot: 0.724282}
  c4-highmem-24-lssd: {regular: 1.892835, spot: 1.135738}
  c4-highmem-32-lssd: {regular: 2.496383, spot: 1.497879}
  c4-highmem-48-lssd: {regular: 3.78567, spot: 2.271477}
  c4-highmem-96-lssd: {regular: 7.57134, spot: 4.542953}
  c4-highmem-144-lssd: {regular: 11.357011, spot: 6.81443}
  c4-highmem-192-lssd: {regular: 15.142681, spot: 9.085906}
  c4-highmem-288-lssd: {regular: 22.714021, spot: 13.628859}
  c4-highmem-288-lssd-metal: {regular: 22.714021, spot: 13.628859}
  c4-standard-4-lssd: {regular: 0.279862, spot: 0.16792}
  c4-standard-8-lssd: {regular: 0.477532, spot: 0.286525}
  c4-standard-16-lssd: {regular: 0.955064, spot: 0.57305}
  c4-standard-24-lssd: {regular: 1.514787, spot: 0.90889}
  c4-standard-32-lssd: {regular: 1.992319, spot: 1.195415}
  c4-standard-48-lssd: {regular: 3.029574, spot: 1.817781}
  c4-standard-96-lssd: {regular: 6.059148, spot: 3.635561}
  c4-standard-144-lssd: {regular: 9.088723, spot: 5.453342}
  c4-standard-192-lssd: {regular: 12.118297, spot: 7.271122}
  c4-standard-288-lssd: {regular: 18.177445, spot: 10.906683}
  c4-standard-288-lssd-metal: {regular: 18.177445, spot: 10.906683}
  c4a-highmem-4-lssd: {regular: 0.297404, spot: 0.128565}
  c4a-highmem-8-lssd: {regular: 0.594808, spot: 0.25713}
  c4a-highmem-16-lssd: {regular: 1.189615, spot: 0.51426}
  c4a-highmem-32-lssd: {regular: 2.255943, spot: 0.975198}
  c4a-highmem-48-lssd: {regular: 3.445558, spot: 1.489458}
  c4a-highmem-64-lssd: {regular: 4.635174, spot: 2.003717}
  c4a-highmem-72-lssd: {regular: 5.229981, spot: 2.260847}
  c4a-standard-4-lssd: {regular: 0.241244, spot: 0.104293}
  c4a-standard-8-lssd: {regular: 0.482488, spot: 0.208586}
  c4a-standard-16-lssd: {regular: 0.964975, spot: 0.417172}
  c4a-standard-32-lssd: {regular: 1.806663, spot: 0.781022}
  c4a-standard-48-lssd: {regular: 2.771638, spot: 1.198194}
  c4a-standard-64-lssd: {regular: 3.736614, spot: 1.615365}
  c4a-standard-72-lssd: {regular: 4.219101, spot: 1.823951}
  c4d-highmem-8-lssd: {regular: 0.580281, spot: 0.203711}
  c4d-highmem-16-lssd: {regular: 1.07837, spot: 0.378552}
  c4d-highmem-32-lssd: {regular: 2.156739, spot: 0.757105}
  c4d-highmem-48-lssd: {regular: 3.317301, spot: 1.164527}
  c4d-highmem-64-lssd: {regular: 4.477862, spot: 1.57195}
  c4d-highmem-96-lssd: {regular: 6.634601, spot: 2.329055}
  c4d-highmem-192-lssd: {regular: 13.269203, spot: 4.658109}
  c4d-highmem-384-lssd: {regular: 26.538405, spot: 9.316218}
  c4d-standard-8-lssd: {regular: 0.460174, spot: 0.161552}
  c4d-standard-16-lssd: {regular: 0.838155, spot: 0.294234}
  c4d-standard-32-lssd: {regular: 1.676311, spot: 0.588467}
  c4d-standard-48-lssd: {regular: 2.596658, spot: 0.911571}
  c4d-standard-64-lssd: {regular: 3.517005, spot: 1.234674}
  c4d-standard-96-lssd: {regular: 5.193316, spot: 1.823142}
  c4d-standard-192-lssd: {regular: 10.386631, spot: 3.646284}
  c4d-standard-384-lssd: {regular: 20.773263, spot: 7.292567}
  c4d-standard-384-metal: {regular: 18.323287, spot: 6.431971}
  e2-micro: {regular: 0.008376, spot: 0.005026}
  e2-small: {regular: 0.016753, spot: 0.010053}
  f1-micro: {regular: 0.0076, spot: 0.000684}
  g1-small: {regular: 0.0257, spot: 0.002313}
  g2-standard-4: {regular: 0.706832, spot: 0.397336}
  g2-standard-8: {regular: 0.853624, spot: 0.479872}
  g2-standard-12: {regular: 1.000416, spot: 0.562408}
  g2-standard-16: {regular: 1.147208, spot: 0.644944}
  g2-standard-24: {regular: 2.000833, spot: 1.124816}
  g2-standard-32: {regular: 1.734376, spot: 0.975088}
  g2-standard-48: {regular: 4.001665, spot: 2.249632}
  g2-standard-96: {regular: 8.00333, spot: 4.499264}
  g4-standard-6: {regular: 0.559556, spot: 0.223803}
  g4-standard-12: {regular: 1.124982, spot: 0.449955}
  g4-standard-24: {regular: 2.249965, spot: 0.89991}
  g4-standard-48: {regular: 4.49993, spot: 1.79982}
  g4-standard-96: {regular: 8.99986, spot: 3.59964}
  g4-standard-192: {regular: 17.99972, spot: 7.19928}
  g4-standard-384: {regular: 35.99944, spot: 14.39856}
  m4-hypermem-16: {regular: 1.425814, spot: 0.784272}
  m4-hypermem-32: {regular: 2.851629, spot: 1.568544}
  m4-hypermem-64: {regular: 5.703258, spot: 3.137088}
  m4-ultramem-224: {regular: 41.464127, spot: 16.545173}
  n2d-highmem-96: {regular: 5.47104, spot: 1.583616}
  z3-highmem-8-highlssd: {regular: 1.151931, spot: 0.496706}
  z3-highmem-14-standardlssd: {regular: 1.769304, spot: 0.737318}
  z3-highmem-16-highlssd: {regular: 2.303862, spot: 0.993413}
  z3-highmem-22-highlssd: {regular: 3.250002, spot: 1.409915}
  z3-highmem-22-standardlssd: {regular: 2.921235, spot: 1.234025}
  z3-highmem-32-highlssd: {regular: 4.607724, spot: 1.986826}
  z3-highmem-44-highlssd: {regular: 6.500005, spot: 2.81983}
  z3-highmem-44-standardlssd: {regular: 5.513703, spot: 2.292159}
  z3-highmem-88-highlssd: {regular: 13.000009, spot: 5.639661}
  z3-highmem-88-standardlssd: {regular: 11.027407, spot: 4.584318}
  z3-highmem-176-standardlssd: {regular: 22.054813, spot: 9.168637}
  z3-highmem-192-highlssd-metal: {regular: 27.646347, spot: 11.920954}
  # From [2].
  a3-megagpu-8g: {regular: 93.4, spot: 65.39}
  a3-ultragpu-8g: {regular: 140.1, spot: 98.085}
  h4d-highmem-192-lssd: {regular: 10.030586, spot: 5.776885}
