# What worker and capture pods share: they copy the network files from the hub's pod, and keep no state.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: any
spec:
  template:
    spec:
      initContainers:
        # This fails unless every file arrives, so no pod runs without the liveness networks.
        - name: download-models
          image: facestream
          args: [models, download]
          env:
            - {name: FACESTREAM_MODEL_MIRROR, value: "http://hub:8746"}
          volumeMounts:
            - {name: state, mountPath: /var/lib/facestream}
            - {name: site-config, mountPath: /etc/facestream, readOnly: true}
          resources:
            requests: {cpu: 100m, memory: 128Mi}
          securityContext: &security-context
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
      containers:
        - name: facestream
          image: facestream
          env:
            - {name: FACESTREAM_HEALTH_DIRECTORY, value: /tmp}
          volumeMounts:
            - {name: state, mountPath: /var/lib/facestream}
            - {name: keys, mountPath: /var/lib/facestream/keys, readOnly: true}
            - {name: tmp, mountPath: /tmp}
          # The file must be recreated, because the container's predecessor may have left it.
          startupProbe:
            exec: {command: [sh, -c, "rm /tmp/watchdog && sleep 2 && test -e /tmp/watchdog"]}
            periodSeconds: 2
            timeoutSeconds: 10
            failureThreshold: 90
          # The process recreates each file every second, so `rm` fails once it has stopped doing so.
          livenessProbe:
            exec: {command: [rm, /tmp/watchdog]}
            periodSeconds: 5
            timeoutSeconds: 5
          readinessProbe:
            exec: {command: [rm, /tmp/connected]}
            periodSeconds: 5
            timeoutSeconds: 5
          securityContext: *security-context
      volumes:
        - {name: site-config, configMap: {name: site-config}}
        - {name: state, emptyDir: {}}
        - {name: tmp, emptyDir: {medium: Memory}}
