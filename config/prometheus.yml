# A complete configuration for Prometheus, or the lines to add to yours. The rules expect this job name.
rule_files: [alerts.yml]

scrape_configs:
  - job_name: facestream
    scrape_interval: 15s
    static_configs:
      - targets: ["127.0.0.1:8742"]
