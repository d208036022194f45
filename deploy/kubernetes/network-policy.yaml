# Policies are additive: the first denies everything except DNS, and each other one allows what a role needs.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: default
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: facestream}
  policyTypes: [Ingress, Egress]
  egress:
    # To any address, because a cluster's resolver may be a pod or a cache on each node.
    - ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: hub
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/component: hub}
  policyTypes: [Ingress, Egress]
  ingress:
    - from:
        - podSelector: {matchLabels: {app.kubernetes.io/component: worker}}
        - podSelector: {matchLabels: {app.kubernetes.io/component: capture}}
      ports: [{port: 8745}, {port: 8746}]
    - ports: [{port: 8742}]
  # Cameras, outputs, the identity provider and the sources of the network files have no fixed addresses.
  egress: [{}]
---
# A worker holds every enrolled person's templates, and reaches only the hub.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: worker
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/component: worker}
  policyTypes: [Egress]
  egress:
    - to:
        - podSelector: {matchLabels: {app.kubernetes.io/component: hub}}
      ports: [{port: 8745}, {port: 8746}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: capture
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/component: capture}
  policyTypes: [Egress]
  # The cameras' addresses and ports differ by site.
  egress: [{}]
