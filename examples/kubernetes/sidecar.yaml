# A native sidecar (Kubernetes 1.29 or later). The app starts once the gate opens,
# and the pod leaves its Services for as long as a probe fails after that.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: shop
spec:
  selector:
    matchLabels: {app: shop}
  template:
    metadata:
      labels: {app: shop}
    spec:
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      initContainers:
        - name: waitgate
          image: registry.example.com/waitgate:VERSION
          restartPolicy: Always
          args: [--sidecar, "--listen=:8086", --interval=10s]
          env:
            - name: WAITGATE_YAML
              value: |
                probes:
                  - http://api:8080/healthz
          ports:
            - {name: waitgate, containerPort: 8086}
          # A sidecar has no time-out of its own: after 480 failures the kubelet restarts it.
          startupProbe:
            httpGet: {path: /startupz, port: 8086}
            periodSeconds: 1
            failureThreshold: 480
          readinessProbe:
            httpGet: {path: /readyz, port: 8086}
            periodSeconds: 5
          livenessProbe:
            httpGet: {path: /livez, port: 8086}
          resources:
            requests: {cpu: 10m, memory: 32Mi}
            limits: {memory: 64Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
      containers:
        - name: app
          image: registry.example.com/app:VERSION
          securityContext:
            runAsUser: 1000
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
