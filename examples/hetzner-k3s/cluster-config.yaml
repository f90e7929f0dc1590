# Merge this into the file that you give to hetzner-k3s create. The path starts at the folder where you run it.
addons:
  cluster_autoscaler:
    enabled: true
    local_manifest_path: ./bellows.yaml
