# The receiver and the pages. Each pod also runs one worker.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: diffjury-web
spec:
  replicas: 2
  selector:
    matchLabels: &labels
      app.kubernetes.io/name: diffjury
      app.kubernetes.io/component: web
  template:
    metadata:
      labels: *labels
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false # they would be variables named DIFFJURY_*
      terminationGracePeriodSeconds: 40 # DIFFJURY_DRAIN_SECONDS, and time to hand the rest over
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: diffjury
          image: diffjury
          args: [serve, --host, 0.0.0.0]
          envFrom:
            - secretRef: {name: diffjury}
          env:
            - name: DIFFJURY_DATA_DIR
              value: /data/diffjury
            # Named one by one so that no pod starts without them, and makes up its own.
            - name: DIFFJURY_DATABASE_URL
              valueFrom:
                secretKeyRef: {name: diffjury, key: DIFFJURY_DATABASE_URL}
            - name: DIFFJURY_ENCRYPTION_KEY
              valueFrom:
                secretKeyRef: {name: diffjury, key: DIFFJURY_ENCRYPTION_KEY}
            - name: DIFFJURY_ADMIN_TOKEN
              valueFrom:
                secretKeyRef: {name: diffjury, key: DIFFJURY_ADMIN_TOKEN}
          ports:
            - {name: http, containerPort: 3000}
          startupProbe: # a start may have to upgrade the schema
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 150
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            timeoutSeconds: 7 # it gives the database 5
          lifecycle:
            preStop: # deliveries still come until the ingress has heard that the pod is going
              exec: {command: [sleep, "5"]}
          resources:
            requests: {cpu: 250m, memory: 512Mi}
            limits: {memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: data # only the git cache: keep it above DIFFJURY_GIT_CACHE_MB
          emptyDir: {sizeLimit: 10Gi}
        - name: tmp
          emptyDir: {sizeLimit: 1Gi}
