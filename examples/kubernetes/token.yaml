# waitgate (user 65532) gets a token, proves it on the API, and leaves it for the app (user 1000).
# The app never sees the client secret:
#   kubectl create secret generic worker-oauth --from-file=client-secret
apiVersion: apps/v1
kind: Deployment
metadata:
  name: worker
spec:
  selector:
    matchLabels: {app: worker}
  template:
    metadata:
      labels: {app: worker}
    spec:
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
        fsGroup: 2000 # both containers are in this group, and files in the volumes belong to it
      initContainers:
        - name: waitgate
          image: registry.example.com/waitgate:VERSION
          env:
            - name: WAITGATE_YAML
              value: |
                timeout: 8m
                probes:
                  - name: login
                    oauth2:
                      url: https://login.example.com/oauth/token
                      client_id: worker
                      client_secret: {file: /run/oauth/client-secret}
                      save: {path: /run/auth/token, mode: "0640"}
                  - name: api
                    http:
                      url: https://api.example.com/whoami
                      bearer: {from: login}
          volumeMounts:
            - {name: oauth, mountPath: /run/oauth, readOnly: true}
            - {name: auth, mountPath: /run/auth}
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
          volumeMounts:
            - {name: auth, mountPath: /run/auth, readOnly: true}
          securityContext:
            runAsUser: 1000
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
      volumes:
        - name: oauth
          secret: {secretName: worker-oauth, defaultMode: 288} # 0440
        - name: auth
          emptyDir: {medium: Memory, sizeLimit: 1Mi}
