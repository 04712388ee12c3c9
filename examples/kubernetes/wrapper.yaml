# For a service mesh whose proxy starts after the init containers, which therefore have no network.
# The init container only copies the binary. The waiting happens in the app's container, beside the proxy.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: meshed
spec:
  selector:
    matchLabels: {app: meshed}
  template:
    metadata:
      labels: {app: meshed}
    spec:
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      initContainers:
        - name: waitgate
          image: registry.example.com/waitgate:VERSION
          args: [install, /gate/waitgate]
          volumeMounts:
            - {name: gate, mountPath: /gate}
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
          # command replaces the image's entry point, so args must name it.
          command: [/gate/waitgate, --]
          args: [/app/server]
          env:
            - name: WAITGATE_YAML
              value: |
                timeout: 4m
                probes:
                  - http://api:8080/healthz # not a bare port: the proxy accepts every connection
          # A waiting container is running, and without a probe Kubernetes would call it ready.
          startupProbe:
            httpGet: {path: /healthz, port: 8080}
            periodSeconds: 1
            failureThreshold: 300
          volumeMounts:
            - {name: gate, mountPath: /gate, readOnly: true}
          securityContext:
            runAsUser: 1000
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
      volumes:
        - name: gate
          emptyDir: {sizeLimit: 64Mi}
