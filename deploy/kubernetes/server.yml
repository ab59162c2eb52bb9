# The server: one pod, with its data on a volume. See docs/kubernetes.md.
apiVersion: v1
kind: ConfigMap
metadata:
  name: ci-server
data:
  # configs/server.yml explains every option.
  server.yml: |
    data: /var/lib/ci-farm/server
    listen: 0.0.0.0:8470
    self_signed: true
---
apiVersion: v1
kind: Service
metadata:
  name: ci-server
spec:
  selector:
    app.kubernetes.io/name: ci-server
  ports:
    - {name: https, port: 8470, targetPort: https}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: ci-server
spec:
  replicas: 1  # there is one server, with no standby
  serviceName: ci-server
  selector:
    matchLabels:
      app.kubernetes.io/name: ci-server
  template:
    metadata:
      labels:
        app.kubernetes.io/name: ci-server
    spec:
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        # Otherwise each start would make the tokens and keys readable by the group.
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: server
          image: ci-farm-server
          ports:
            - {name: https, containerPort: 8470}
          readinessProbe:
            httpGet: {scheme: HTTPS, port: https, path: /healthz}
            periodSeconds: 5
          resources:
            requests: {cpu: 500m, memory: 512Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: settings, mountPath: /etc/ci-farm, readOnly: true}
            - {name: data, mountPath: /var/lib/ci-farm}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: settings, configMap: {name: ci-server}}
        - {name: tmp, emptyDir: {}}
  volumeClaimTemplates:
    # SQLite needs a local or block volume; a network file system can damage it.
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 100Gi}
