# One gateway on SQLite, and its Hermes in a pod of its own. docs/deploy.md says what to put in the Secret.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: propylon

resources:
  - namespace.yaml
  - gateway.yaml
  - hermes.yaml
  - network.yaml

# A change of settings changes this map's name, and so restarts both pods.
configMapGenerator:
  - name: propylon-settings
    files: [propylon.yaml]
