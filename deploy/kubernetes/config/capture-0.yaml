# The cameras of the pod capture-0. The key NAME of the Secret `camera-passwords` is the file /secrets/NAME.
cameras: {}
