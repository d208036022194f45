# The cameras of the pod capture-1. The key NAME of the Secret `camera-passwords` is the file /secrets/NAME.
cameras: {}
