apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: propylon
spec:
  maxUnavailable: 1
  selector:
    matchLabels: { app.kubernetes.io/name: propylon }
