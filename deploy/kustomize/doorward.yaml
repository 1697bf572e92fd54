# List the built-in policies that you use, or give [] for none. Without this, the server does not start.
# enable: []
state:
  in_cluster: true
registration:
  managed: true
  secret: doorward-identity
  deployment: doorward
