state:
  in_cluster: true
