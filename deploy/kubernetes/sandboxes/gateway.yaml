# The pod still has no capability and is not root.
- { op: add, path: /spec/template/spec/hostUsers, value: false }
# While parts of /proc are covered, the kernel lets no sandbox mount one of its own. This needs the line above.
- { op: add, path: /spec/template/spec/containers/0/securityContext/procMount, value: Unmasked }
# The runtime's own profiles forbid new namespaces and mounts. These two are in deploy/sandbox.
- op: add
  path: /spec/template/spec/containers/0/securityContext/seccompProfile
  value: { type: Localhost, localhostProfile: propylon.json }
# Take this one out if your nodes have no AppArmor: they would refuse the pod.
- op: add
  path: /spec/template/spec/containers/0/securityContext/appArmorProfile
  value: { type: Localhost, localhostProfile: propylon-container }
# Past this limit the whole container is killed. So it holds every job at its memory_mb and disk_mb, and 1Gi for the rest.
- op: replace
  path: /spec/template/spec/containers/0/resources
  value:
    requests: { cpu: 500m, memory: 1Gi }
    limits: { memory: 6Gi }
