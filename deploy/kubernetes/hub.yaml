# The hub and the gateway share SQLite databases and Unix sockets, so they share a pod. Never scale it above 1.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: hub
spec:
  serviceName: hub
  replicas: 1
  # With the default policy, a pod that never became ready is not replaced when its manifest is corrected.
  podManagementPolicy: Parallel
  selector:
    matchLabels: &labels {app.kubernetes.io/component: hub}
  template:
    metadata:
      labels: *labels
      annotations: {kubectl.kubernetes.io/default-container: hub}
    spec:
      initContainers:
        # A sidecar. It starts first, so that files can be copied into it while `download-models` fails.
        - name: model-mirror
          image: facestream
          restartPolicy: Always
          args: [models, serve, "0.0.0.0:8746"]
          ports:
            - {name: models, containerPort: 8746}
          volumeMounts:
            - {name: state, mountPath: /var/lib/facestream/models, subPath: models}
          startupProbe:
            tcpSocket: {port: 8746}
            periodSeconds: 1
            failureThreshold: 60
          resources:
            requests: {cpu: 10m, memory: 64Mi}
            limits: {memory: 256Mi}
          securityContext: &security-context
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
        - name: download-models
          image: facestream
          args: [models, download]
          volumeMounts:
            - &state-mount {name: state, mountPath: /var/lib/facestream}
            - &config-mount {name: site-config, mountPath: /etc/facestream, readOnly: true}
          resources:
            requests: {cpu: 100m, memory: 128Mi}
          securityContext: *security-context
        # A sidecar stops after the hub, so the outputs receive the events that end the open visits.
        - name: gateway
          image: facestream
          restartPolicy: Always
          args: [gateway, --http, "0.0.0.0:8742"]
          env: &environment
            - {name: FACESTREAM_HEALTH_DIRECTORY, value: /tmp}
          ports:
            - {name: http, containerPort: 8742}
          volumeMounts:
            - *state-mount
            - *config-mount
            - &socket-mount {name: sockets, mountPath: /run/facestream}
            - {name: gateway-tmp, mountPath: /tmp}
            - {name: secrets, mountPath: /secrets, readOnly: true}
          # The file must be recreated, because the container's predecessor may have left it.
          startupProbe: &startup-probe
            exec: {command: [sh, -c, "rm /tmp/watchdog && sleep 2 && test -e /tmp/watchdog"]}
            periodSeconds: 2
            timeoutSeconds: 10
            # An upgrade may migrate a large history.
            failureThreshold: 900
          # The process recreates the file every second, so `rm` fails once it has stopped doing so.
          livenessProbe: &liveness-probe
            exec: {command: [rm, /tmp/watchdog]}
            periodSeconds: 5
            timeoutSeconds: 5
          # Not /readyz: the dashboard and /metrics are needed most while there is no worker.
          readinessProbe:
            tcpSocket: {port: 8742}
          resources:
            requests: {cpu: 250m, memory: 512Mi}
            limits: {memory: 4Gi}
          securityContext: *security-context
      containers:
        - name: hub
          image: facestream
          args: [hub, --hub, "tcp://0.0.0.0:8745"]
          env: *environment
          ports:
            - {name: peers, containerPort: 8745}
          volumeMounts:
            - *state-mount
            - *config-mount
            - *socket-mount
            - {name: keys, mountPath: /var/lib/facestream/keys, readOnly: true}
            - {name: hub-tmp, mountPath: /tmp}
          startupProbe: *startup-probe
          livenessProbe: *liveness-probe
          resources:
            requests: {cpu: "1", memory: 512Mi}
            limits: {memory: 4Gi}
          securityContext: *security-context
        # Runs the cameras that are added in the dashboard, which are stored in the state directory.
        - name: capture
          image: facestream
          args: [capture]
          env: *environment
          volumeMounts:
            - *state-mount
            - *config-mount
            - *socket-mount
            - {name: capture-tmp, mountPath: /tmp}
          startupProbe: *startup-probe
          livenessProbe: *liveness-probe
          resources:
            requests: {cpu: 500m, memory: 512Mi}
            limits: {memory: 4Gi}
          securityContext: *security-context
      volumes:
        - {name: site-config, configMap: {name: site-config}}
        - name: keys
          secret:
            secretName: hub-keys
            defaultMode: 0440
            items:
              - {key: hub.secret, path: secret.key}
              - {key: worker.public, path: allowed/worker.key}
              - {key: capture.public, path: allowed/capture.key}
        - {name: secrets, secret: {secretName: gateway-secrets, optional: true, defaultMode: 0440}}
        - {name: sockets, emptyDir: {medium: Memory}}
        - {name: capture-tmp, emptyDir: {medium: Memory}}
        - {name: gateway-tmp, emptyDir: {medium: Memory}}
        - {name: hub-tmp, emptyDir: {}}
  volumeClaimTemplates:
    - metadata:
        name: state
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 20Gi}
---
# It has a cluster IP, so peers reconnect to a new pod without waiting for a DNS record to expire.
apiVersion: v1
kind: Service
metadata:
  name: hub
spec:
  selector: {app.kubernetes.io/component: hub}
  # Peers can connect while the gateway restarts.
  publishNotReadyAddresses: true
  ports:
    - {name: peers, port: 8745}
    - {name: models, port: 8746}
---
apiVersion: v1
kind: Service
metadata:
  name: gateway
spec:
  selector: {app.kubernetes.io/component: hub}
  ports:
    - {name: http, port: 8742}
