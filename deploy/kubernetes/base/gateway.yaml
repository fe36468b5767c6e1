apiVersion: apps/v1
kind: Deployment
metadata:
  name: propylon
spec:
  replicas: 1
  # SQLite has one home: the old pod is gone before the new one mounts it.
  strategy: { type: Recreate }
  selector:
    matchLabels: { app.kubernetes.io/name: propylon }
  template:
    metadata:
      labels: { app.kubernetes.io/name: propylon }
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
      # A write that has been sent is seen through, which can take limits.tool_seconds.
      terminationGracePeriodSeconds: 330
      containers:
        - name: propylon
          image: propylon
          envFrom:
            - secretRef: { name: propylon }
          env:
            - name: PROPYLON_TOKEN
              valueFrom:
                secretKeyRef: { name: propylon, key: PROPYLON_ADMIN_TOKEN }
          ports:
            - { name: public, containerPort: 8765 }
            - { name: agent, containerPort: 8766 }
          # A migration, with the backup before it, comes before the first answer.
          startupProbe:
            httpGet: { path: /healthz, port: agent }
            periodSeconds: 2
            failureThreshold: 300
          livenessProbe:
            httpGet: { path: /healthz, port: agent }
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: { path: /readyz, port: agent }
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            requests: { cpu: 100m, memory: 256Mi }
            limits: { memory: 1Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: settings, mountPath: /etc/propylon, readOnly: true }
            - { name: data, mountPath: /var/lib/propylon }
            - { name: cache, mountPath: /var/cache/propylon }
            - { name: tmp, mountPath: /tmp }
      volumes:
        - { name: data, persistentVolumeClaim: { claimName: propylon } }
        - { name: settings, configMap: { name: propylon-settings } }
        - { name: cache, emptyDir: {} }
        - { name: tmp, emptyDir: {} }
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: propylon
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: { storage: 10Gi }
---
# Point your Ingress or tunnel at this one.
apiVersion: v1
kind: Service
metadata:
  name: propylon
spec:
  selector: { app.kubernetes.io/name: propylon }
  ports:
    - { name: public, port: 8765, targetPort: public }
---
# Lanes, /v1 and /metrics. Never expose it.
apiVersion: v1
kind: Service
metadata:
  name: propylon-agent
spec:
  clusterIP: None
  # The gateway is ready only after it has tried Hermes, which has to reach it first.
  publishNotReadyAddresses: true
  selector: { app.kubernetes.io/name: propylon }
  ports:
    - { name: agent, port: 8766, targetPort: agent }
