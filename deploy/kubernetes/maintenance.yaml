# A pod with the hub's volume, for the commands that need the hub to be stopped, such as `restore`.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: maintenance
spec:
  replicas: 0
  selector:
    matchLabels: &labels {app.kubernetes.io/component: maintenance}
  template:
    metadata:
      labels: *labels
    spec:
      # As PID 1, `sleep` ignores SIGTERM.
      terminationGracePeriodSeconds: 1
      containers:
        - name: maintenance
          image: facestream
          command: [sleep, infinity]
          volumeMounts:
            - {name: state, mountPath: /var/lib/facestream}
            - {name: site-config, mountPath: /etc/facestream, readOnly: true}
            - {name: tmp, mountPath: /tmp}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
      volumes:
        - {name: state, persistentVolumeClaim: {claimName: state-hub-0}}
        - {name: site-config, configMap: {name: site-config}}
        - {name: tmp, emptyDir: {}}
