# All that init-container.yaml needs: to get two objects, by name. Only the kubernetes kind needs any rights.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: web
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: web-waitgate
rules:
  - apiGroups: [batch]
    resources: [jobs]
    resourceNames: [migrate]
    verbs: [get]
  - apiGroups: [apps]
    resources: [deployments]
    resourceNames: [api]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: web-waitgate
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: web-waitgate}
subjects:
  - {kind: ServiceAccount, name: web}
