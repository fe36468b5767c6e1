# Several gateways on your PostgreSQL. Both Deployments become StatefulSets, so that propylon-N is paired with hermes-N.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: propylon

resources:
  - ../base
  - disruption.yaml

configMapGenerator:
  - name: propylon-settings
    behavior: replace
    files: [propylon.yaml]

patches:
  - { path: gateway.yaml, target: { kind: Deployment, name: propylon } }
  - { path: hermes.yaml, target: { kind: Deployment, name: hermes } }
  - target: { kind: PersistentVolumeClaim }
    patch: '{ "$patch": delete, apiVersion: v1, kind: PersistentVolumeClaim, metadata: { name: any } }'

# Keep the two equal.
replicas:
  - { name: propylon, count: 2 }
  - { name: hermes, count: 2 }
