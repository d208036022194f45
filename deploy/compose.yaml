# The whole service on one machine. See docs/container.md.
name: facestream

services:
  facestream:
    build:
      context: ..
      dockerfile: deploy/Containerfile
    image: facestream
    # The image is built here. A registry's image of this name would be someone else's.
    pull_policy: never
    restart: unless-stopped
    ports:
      - 8742:8742
    volumes:
      - state:/var/lib/facestream
      # Optional: config/facestream.yaml, and the password files that it names.
      - ./config:/etc/facestream:ro
      # Schedules and reports follow the host's time zone, unless `time_zone` is set.
      - /etc/localtime:/etc/localtime:ro
    tmpfs:
      - /tmp:mode=1777
      - /run/facestream:mode=0700,uid=10001,gid=10001
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    # A core dump would contain faces and passwords.
    ulimits: {core: 0}
    stop_grace_period: 30s
    # The same as the image's, which the OCI image format cannot store.
    healthcheck:
      test: [CMD, facestream, health]
      interval: 30s
      timeout: 10s
      start_period: 5m
    # By default, Docker never rotates the log.
    logging:
      driver: json-file
      options: {max-size: 10m, max-file: "3"}

volumes:
  state:
