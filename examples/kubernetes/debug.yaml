# For `kubectl debug --custom`: a debug container that may attach. Give it the service's ids.
securityContext:
  runAsUser: 10001
  runAsGroup: 10001
