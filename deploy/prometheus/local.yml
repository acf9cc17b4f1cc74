# For `mimolink up`, with no containers.
global:
  scrape_interval: 5s
  evaluation_interval: 5s

rule_files: [recording.yml, alerts.yml]

scrape_configs:
  - {job_name: ue, static_configs: [targets: ["127.0.0.1:9464"]]}
  - {job_name: bs, static_configs: [targets: ["127.0.0.1:9465"]]}
