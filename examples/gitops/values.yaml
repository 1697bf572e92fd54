# The chart's values for policies by GitOps.
config:
  enable: []
  policy_config_maps:
    selector:
      matchLabels:
        doorward/policies: "true"
audit:
  enabled: true
