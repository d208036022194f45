# patches/peer.yaml completes the pod. A pod's stable name selects its cameras, and identifies it to the hub.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: capture
spec:
  serviceName: capture
  podManagementPolicy: Parallel
  selector:
    matchLabels: &labels {app.kubernetes.io/component: capture}
  template:
    metadata:
      labels: *labels
    spec:
      containers:
        - name: facestream
          args: [capture, --hub, "tcp://hub:8745", --config, /etc/facestream/$(POD_NAME).yaml]
          env:
            - name: POD_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
          volumeMounts:
            - {name: capture-config, mountPath: /etc/facestream, readOnly: true}
            - {name: secrets, mountPath: /secrets, readOnly: true}
          # For about 20 cameras.
          resources:
            requests: {cpu: "2", memory: 1Gi}
            limits: {memory: 4Gi}
      volumes:
        - {name: capture-config, configMap: {name: capture-config}}
        - {name: keys, secret: {secretName: capture-keys, defaultMode: 0440}}
        - {name: secrets, secret: {secretName: camera-passwords, optional: true, defaultMode: 0440}}
---
apiVersion: v1
kind: Service
metadata:
  name: capture
spec:
  clusterIP: None
  selector: {app.kubernetes.io/component: capture}
