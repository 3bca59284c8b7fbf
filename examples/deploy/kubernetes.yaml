# Two workers that share a Temporal cluster. The Secret bprecovery holds
# BPRECOVERY_SQL_URL, TEMPORAL_ADDRESS and any other TEMPORAL_* variable.
apiVersion: v1
kind: ConfigMap
metadata:
  name: bprecovery
data:
  bprecovery.properties: |
    name=shop
    metricsAddress=:9464
    sql.table=orders
    sql.unfinishedStates=placed,reserved
    sql.staleAfter=10m
    endpoints=http://orders:8080/recover
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: bprecovery
spec:
  replicas: 2
  selector:
    matchLabels:
      app: bprecovery
  template:
    metadata:
      labels:
        app: bprecovery
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9464"
    spec:
      # Started calls are settled first: allow the longest `timeout`, and 30 s more.
      terminationGracePeriodSeconds: 60
      automountServiceAccountToken: false
      containers:
        - name: worker
          # Your own image of the slim build, which cannot fall back on an embedded server.
          image: bprecovery-slim:v1.2.3
          args: [worker, --config, /etc/bprecovery, --json]
          envFrom:
            - secretRef:
                name: bprecovery
          ports:
            - name: metrics
              containerPort: 9464
          # Liveness must not follow the database: a worker waits out an outage by itself.
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            timeoutSeconds: 3
          resources:
            requests: {cpu: 100m, memory: 128Mi}
          securityContext:
            runAsNonRoot: true
            runAsUser: 65532
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - name: settings
              mountPath: /etc/bprecovery
              readOnly: true
      volumes:
        - name: settings
          configMap:
            name: bprecovery
