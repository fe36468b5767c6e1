# One gateway that runs each job in a sandbox, inside its own pod. docs/deploy.md says what its nodes need.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: propylon

resources:
  - ../base

configMapGenerator:
  - name: propylon-settings
    behavior: replace
    files: [propylon.yaml]

patches:
  - { path: gateway.yaml, target: { kind: Deployment|StatefulSet, name: propylon } }
  - path: namespace.yaml
  # The gateway starts Hermes itself.
  - target: { name: hermes }
    patch: '{ "$patch": delete, apiVersion: v1, kind: any, metadata: { name: any } }'
