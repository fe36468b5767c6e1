apiVersion: apps/v1
kind: Deployment
metadata:
  name: hermes
spec:
  replicas: 1
  # Two copies of one Matrix device would spoil each other's keys.
  strategy: { type: Recreate }
  selector:
    matchLabels: { app.kubernetes.io/name: hermes }
  template:
    metadata:
      labels: { app.kubernetes.io/name: hermes }
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: { type: RuntimeDefault }
      initContainers:
        # Writes the lanes into Hermes's config. Only this container sees the gateway's secrets, and it has ended
        # before Hermes starts. Then it waits, since Hermes leaves a lane that was down at its start alone for minutes.
        - name: connect
          image: propylon
          command: [sh, -c]
          args:
            - propylon connect hermes --yes --home /var/lib/hermes/.hermes && node /opt/propylon/deploy/host/await-lanes.mjs
          envFrom:
            - secretRef: { name: propylon }
          resources:
            requests: { cpu: 100m, memory: 128Mi }
            limits: { memory: 256Mi }
          securityContext: &confined
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: settings, mountPath: /etc/propylon, readOnly: true }
            - { name: home, mountPath: /var/lib/hermes }
      containers:
        - name: hermes
          image: propylon
          command: [tini, --, /opt/propylon/deploy/host/run-hermes]
          workingDir: /tmp
          envFrom:
            - secretRef: { name: hermes-matrix, optional: true }
          env:
            - { name: HOME, value: /var/lib/hermes }
          ports:
            - { name: api, containerPort: 8642 }
          readinessProbe:
            httpGet: { path: /health, port: api }
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            requests: { cpu: 100m, memory: 256Mi }
            limits: { memory: 1Gi }
          securityContext: *confined
          volumeMounts:
            - { name: home, mountPath: /var/lib/hermes }
            - { name: tmp, mountPath: /tmp }
      volumes:
        - { name: home, persistentVolumeClaim: { claimName: hermes } }
        - { name: settings, configMap: { name: propylon-settings } }
        - { name: tmp, emptyDir: {} }
---
# Hermes's config and its Matrix device.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: hermes
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: { storage: 2Gi }
---
apiVersion: v1
kind: Service
metadata:
  name: hermes
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: { app.kubernetes.io/name: hermes }
  ports:
    - { name: api, port: 8642, targetPort: api }
