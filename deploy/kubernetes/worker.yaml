# patches/peer.yaml completes the pod. `replicas` is absent, because the autoscaler owns it.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: worker
spec:
  selector:
    matchLabels: &labels {app.kubernetes.io/component: worker}
  strategy:
    rollingUpdate: {maxUnavailable: 0}
  template:
    metadata:
      labels: *labels
    spec:
      containers:
        - name: facestream
          args: [worker, --hub, "tcp://hub:8745"]
          volumeMounts:
            - {name: site-config, mountPath: /etc/facestream, readOnly: true}
          # A worker computes on one thread.
          resources:
            requests: {cpu: "1", memory: 512Mi}
            limits: {memory: 2Gi}
      volumes:
        - {name: keys, secret: {secretName: worker-keys, defaultMode: 0440}}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector: {matchLabels: *labels}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: worker
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: worker}
  minReplicas: 2
  maxReplicas: 16
  # The metric that asks for more replicas decides.
  metrics:
    - type: External
      external:
        metric: {name: facestream_queue_depth}
        target: {type: AverageValue, averageValue: "2"}
    # The queue is empty whenever the workers keep up, so alone it would remove workers that are needed.
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: 60}
  behavior:
    scaleDown:
      stabilizationWindowSeconds: 600
      policies: [{type: Pods, value: 1, periodSeconds: 60}]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: worker
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/component: worker}
