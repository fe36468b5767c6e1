# The pod meets the level `restricted` in all but its procMount, which only `privileged` admits on Kubernetes 1.34.
apiVersion: v1
kind: Namespace
metadata:
  name: propylon
  labels:
    pod-security.kubernetes.io/enforce: privileged
