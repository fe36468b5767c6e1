- { op: replace, path: /kind, value: StatefulSet }
- { op: remove, path: /spec/strategy }
- { op: add, path: /spec/serviceName, value: hermes }
- { op: add, path: /spec/podManagementPolicy, value: Parallel }
- op: add
  path: /spec/template/spec/initContainers/0/env
  value:
    - name: REPLICA
      valueFrom:
        fieldRef: { fieldPath: "metadata.labels['apps.kubernetes.io/pod-index']" }
- op: copy
  from: /spec/template/spec/initContainers/0/env/0
  path: /spec/template/spec/containers/0/env/-
- { op: test, path: /spec/template/spec/volumes/0/name, value: home }
- { op: remove, path: /spec/template/spec/volumes/0 }
- op: add
  path: /spec/volumeClaimTemplates
  value:
    - metadata: { name: home }
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: { storage: 2Gi }
