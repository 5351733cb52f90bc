# Scrapes `paddock up --metrics-port 9471`. For a fleet, list every process under its job, and give
# the APIs `scheme: https`. The rules and the dashboard rely on these job names.
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - alerts.yml

scrape_configs:
  - job_name: paddock-api
    authorization:
      credentials_file: paddock-key # beside this file: a key with the scope `fleet`
    static_configs:
      - targets: ["127.0.0.1:7070"]

  - job_name: paddock-scheduler
    static_configs:
      - targets: ["127.0.0.1:9471"]

  - job_name: paddock-node
    static_configs:
      - targets: ["127.0.0.1:9472"]
