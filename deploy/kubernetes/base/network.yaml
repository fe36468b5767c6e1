# Hermes reaches the gateway, DNS and the homeserver, and nothing else: so it has no way around a limit.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: hermes
spec:
  podSelector:
    matchLabels: { app.kubernetes.io/name: hermes }
  policyTypes: [Ingress, Egress]
  ingress:
    - from:
        - podSelector:
            matchLabels: { app.kubernetes.io/name: propylon }
      ports: [{ port: 8642 }]
  egress:
    - to:
        - podSelector:
            matchLabels: { app.kubernetes.io/name: propylon }
      ports: [{ port: 8766 }]
    - to:
        - namespaceSelector:
            matchLabels: { kubernetes.io/metadata.name: kube-system }
          podSelector:
            matchLabels: { k8s-app: kube-dns }
      ports: [{ port: 53, protocol: UDP }, { port: 53, protocol: TCP }]
    # For a homeserver outside the cluster, put an ipBlock and port 443 here.
    - to:
        - namespaceSelector:
            matchLabels: { kubernetes.io/metadata.name: matrix }
      ports: [{ port: 8008 }]
---
# Anyone may knock on the public port. The agent port is for Hermes and for Prometheus.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: propylon
spec:
  podSelector:
    matchLabels: { app.kubernetes.io/name: propylon }
  policyTypes: [Ingress]
  ingress:
    - ports: [{ port: 8765 }]
    - from:
        - podSelector:
            matchLabels: { app.kubernetes.io/name: hermes }
        - namespaceSelector:
            matchLabels: { kubernetes.io/metadata.name: monitoring }
      ports: [{ port: 8766 }]
