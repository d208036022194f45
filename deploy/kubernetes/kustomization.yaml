# See docs/kubernetes.md. Run ./create-keys.sh first.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: facestream

# The image that you have built from deploy/Containerfile and pushed.
images:
  - name: facestream
    newName: registry.example/facestream
    newTag: "1"

# One capture pod for each config/capture-N.yaml.
replicas:
  - name: capture
    count: 2

# A generated name ends with a hash of the content, so a change replaces the pods that use it.
configMapGenerator:
  - name: site-config
    files: [config/facestream.yaml]
  - name: capture-config
    files: [config/capture-0.yaml, config/capture-1.yaml]

secretGenerator:
  - name: hub-keys
    files: [keys/hub.secret, keys/worker.public, keys/capture.public]
  - name: worker-keys
    files: [secret.key=keys/worker.secret, hub.key=keys/hub.public]
  - name: capture-keys
    files: [secret.key=keys/capture.secret, hub.key=keys/hub.public]

labels:
  - pairs: {app.kubernetes.io/name: facestream}
    includeSelectors: true

resources:
  - namespace.yaml
  - hub.yaml
  - worker.yaml
  - capture.yaml
  - maintenance.yaml
  - network-policy.yaml

patches:
  - path: patches/pod.yaml
    target: {kind: Deployment|StatefulSet}
  - path: patches/peer.yaml
    target: {kind: Deployment|StatefulSet, name: worker|capture}
