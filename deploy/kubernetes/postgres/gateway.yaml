- { op: replace, path: /kind, value: StatefulSet }
- { op: remove, path: /spec/strategy }
- { op: add, path: /spec/serviceName, value: propylon-agent }
- { op: add, path: /spec/podManagementPolicy, value: Parallel }
- op: add
  path: /spec/template/spec/containers/0/env/-
  value:
    name: REPLICA
    valueFrom:
      fieldRef: { fieldPath: "metadata.labels['apps.kubernetes.io/pod-index']" }
# The data is in PostgreSQL. This volume holds the backup that is made before a migration.
- { op: test, path: /spec/template/spec/volumes/0/name, value: data }
- { op: remove, path: /spec/template/spec/volumes/0 }
- op: add
  path: /spec/volumeClaimTemplates
  value:
    - metadata: { name: data }
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: { storage: 10Gi }
