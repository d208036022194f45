# Every setting, with its default or an example. Uncomment a line to set it.
# A relative path is resolved against this file's directory. docs/configuration.md has the rules.

# --- Cameras (docs/cameras.md)

cameras:
  # A name and a source are enough: rtsp://, rtsps://, http(s):// (MJPEG), /dev/video0, or a file.
  #yard: rtsp://192.0.2.11/stream1

  #door:
  #  source: rtsps://192.0.2.10:322/stream1
  #  substream: rtsps://192.0.2.10:322/stream2   # watched for motion, while `source` is left undecoded
  #  sleep_when_idle: true           # false decodes every frame as it arrives
  #  username: viewer
  #  password_file: secrets/door     # or password_env: DOOR_PASSWORD, or password: "s3cret#1"
  #  fps: 6                          # frames analysed each second, 0.1 to 60
  #  min_face: 40                    # narrowest face in pixels; default 28, or 1/48 of the longer side
  #  rotate: 0                       # clockwise: 0, 90, 180 or 270
  #  aspect_ratio: "16:9"            # display aspect ratio before rotation, for unflagged anamorphic video
  #  watch: [[0.2, 0, 0.8, 1]]       # [left, top, right, bottom] or [[x, y], …], in fractions of the frame
  #  ignore: [[0.7, 0, 0.8, 0.3]]    # such as a poster or a screen
  #  line: {start: [0.3, 0.95], end: [1, 0.95], inward: down, anchor: feet}   # gives visits a direction
  #  presence: entry                 # entry, exit or line: its role in the roll call
  #  liveness: true                  # false names held-up photos and screens too
  #  decoder: cpu                    # or cuda or vaapi, which are untested
  #  ca_file: door.pem               # for rtsps:// and https://, replaces the system CA bundle
  #  certificate_name: IPCamera      # the name in its certificate, if that is not the address above
  #  check_certificate: true         # false allows man-in-the-middle attacks
  #  loop: false                     # for a file: restart at the end of the file

# --- Recognition

#profile: neural                     # or classic, which needs no download
#embedder: sface+intel-0095          # or sface, intel-0095, or a manifest file (docs/embedders.md)
#strangers_named: 1 in 1,000         # target false positive identification rate (FPIR)
#eigenspace: site.npz                # from `facestream train`, in place of the shipped one
#device: CPU                         # inference device; or GPU or NPU, which are untested
#suggest_photos: true                # offer good sightings as extra photos, for an operator to approve
#workers: 1                          # worker processes under `facestream run`

# --- Files. These are the defaults for a file in /etc/facestream; otherwise they are per-user directories.

#state: /var/lib/facestream          # the gallery, the history and the keys
#models: /var/lib/facestream/models  # the neural networks
#runtime: /run/facestream            # the sockets
#retention_days: 30                  # older events are erased
#leaver_retention_days: 90           # whoever left a synced list is then forgotten; default never
#audit_retention_days: 365           # older audit records are erased
#backup_recipients: []               # age or SSH public keys; default a generated key (docs/backup.md)

# --- Addresses. Beyond loopback, `http` is HTTPS and a ZeroMQ endpoint needs keys (docs/network.md).

#http: 127.0.0.1:8742                # the dashboard, the API, /metrics, /healthz and /readyz
#http_hosts: [nvr.example.org]       # allowed Host headers, besides IP addresses and the local host name
#tls: {certificate: secrets/certificate.pem, key: secrets/key.pem}   # default: self-signed
#reverse_proxies: [127.0.0.1]        # proxies that terminate TLS, and whose X-Forwarded headers are trusted
#events: tcp://127.0.0.1:8743        # for subscribers; an ipc socket is always bound too
#replay: tcp://127.0.0.1:8744        # replay of missed events, with keys; an ipc socket is always bound too
#hub: tcp://192.0.2.1:8745           # for capture and workers on other hosts

# --- Sign-in with OpenID Connect (docs/sign_in.md)

#oidc:
#  issuer: https://id.example.org/realms/site
#  client_id: facestream
#  client_secret_file: secrets/oidc  # or client_secret_env, or client_secret
#  roles: {admin: facestream-admins, operator: [security], viewer: [facilities]}   # values of roles_claim
#  roles_claim: roles
#  name_claim: preferred_username
#  scopes: [profile]
#  trusted_audiences: []
#  redirect_url: https://nvr.example.org/faces/   # the dashboard's address, if a proxy changes it
#  ca_file: site-ca.pem              # replaces the system CA bundle
#  label: single sign-on

# --- Rules and snapshots (docs/rules.md)

#time_zone: Europe/London            # for schedules, history and reports; default the machine's

#rules:
#  lab:
#    status: [known]                 # known, unknown, spoof
#    groups: [Lab]
#    people: [e1042]                 # names or ids
#    exclude_groups: [Visitors]
#    exclude_people: [e1077]
#    cameras: [door]
#    schedule: Mon-Fri 08:00-18:00
#    cooldown: 0s                    # per person; for strangers, per camera
#    max_age: 3s                     # a relay or MQTT drops an older alert
#    unknown_after: 10s              # for a stranger who stays in view
#    liveness: auto                  # auto, live or any
#    outputs: [relay, guard]         # webhooks, notifications or mqtt
#    picture: false                  # attach the face to notifications
#    snapshot: false                 # store the face for History
#    enabled: true

#snapshots:
#  cameras: [door]                   # default none
#  strangers: false
#  retention_days: 7
#  max_size: 200MB

# --- Who is here now (docs/reports.md)

#presence:
#  entry: [door]                     # cameras that see people come in; default none
#  exit: [yard]                      # cameras that see people go out; default none
#  line: []                          # cameras whose line gives the direction; default none
#  reset: "04:00"                    # the list is emptied daily at this time, in `time_zone`

# --- Integrations (docs/integrations.md)

#mqtt:
#  host: 192.0.2.20
#  port: 1883                        # 8883 with tls
#  username: facestream
#  password_file: secrets/mqtt       # or password_env, or password
#  tls: false
#  ca_file: broker-ca.pem            # replaces the system CA bundle; it turns tls on
#  prefix: facestream                # each service on one broker needs its own
#  discovery: true                   # publish Home Assistant discovery messages
#  discovery_prefix: homeassistant
#  people: [e1042]                   # ids or names that get presence and last-seen sensors; default none

#webhooks:
#  stranger at the door:
#    url: https://alarm.example.org/hook
#    secret_file: secrets/hook       # signs each request; or secret_env, or secret
#    ca_file: alarm-ca.pem           # replaces the system CA bundle
#    types: [identified]             # appeared, identified, left, camera; default all
#    cameras: [door]                 # default all
#    statuses: [unknown]             # known, unknown, unusable, online, offline; default all
#  relay:                            # a rule names it, so it gets only that rule's alerts
#    url: http://192.0.2.31/rpc/Switch.Set
#    kind: relay                     # or notification: every alert, however late
#    method: post                    # get, post, put or patch
#    headers: {X-Door: "${camera}"}
#    body: '{"id": 0, "on": true, "toggle_after": 3}'   # default the alert as JSON; `none` sends no body
#    auth:
#      scheme: digest                # basic (default), digest or bearer
#      username: admin
#      password_file: secrets/relay  # or password_env, or password

#notifications:
#  guard:
#    url_file: secrets/guard         # an Apprise URL; or url_env, or url
