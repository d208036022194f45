# The settings of the hub, the gateway and the workers. Cameras belong in capture-N.yaml.
# The key NAME of the Secret `gateway-secrets` is the file /secrets/NAME.

# Add the name at which people reach the dashboard.
http_hosts: [gateway.facestream.svc]
# The site's zone, such as Europe/London. Schedules and reports follow it.
time_zone: UTC
