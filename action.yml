name: Doorward
description: Say what a Kubernetes cluster and its admission policies would say of manifests
inputs:
  paths:
    description: Files and folders of manifests, one on each line
    default: .
  policies:
    description: Files and folders of policies, one on each line
    default: ""
  config:
    description: Doorward's configuration file
    default: ""
  base:
    description: The folder or revision to compare with, or none; by default what a pull request is merged into
    default: ""
  flags:
    description: Further flags of doorward check, one on each line, such as --render
    default: ""
runs:
  using: composite
  steps:
  - shell: bash
    run: '"$GITHUB_ACTION_PATH/scripts/action"'
    env:
      ACTION_REPOSITORY: ${{ github.action_repository }}
      INPUT_PATHS: ${{ inputs.paths }}
      INPUT_POLICIES: ${{ inputs.policies }}
      INPUT_CONFIG: ${{ inputs.config }}
      INPUT_BASE: ${{ inputs.base }}
      EVENT_BASE: ${{ github.event.pull_request.base.sha || github.event.merge_group.base_sha }}
      INPUT_FLAGS: ${{ inputs.flags }}
