- id: doorward-check
  name: doorward check
  description: Check Kubernetes manifests against admission policies
  entry: doorward check
  language: system
  # Folders, not the changed files: other objects are state, and a folder's other files are skipped.
  args: [.]
  pass_filenames: false
  types_or: [yaml, json]
