# Paddock on one Linux host. See docs/deployment.md.
name: paddock

x-paddock: &paddock
  image: paddock
  pull_policy: never
  user: "0"
  privileged: true
  network_mode: host

services:
  postgres:
    image: postgres:17
    restart: unless-stopped
    # It needs no password, since only what mounts its socket can reach it.
    network_mode: none
    environment:
      POSTGRES_USER: paddock
      POSTGRES_HOST_AUTH_METHOD: trust
    volumes:
      - database:/var/lib/postgresql/data
      - socket:/var/run/postgresql
    healthcheck:
      # Over TCP, on which the server that only initialises the data does not listen.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=paddock]
      interval: 2s
      retries: 60

  prepare:
    <<: *paddock
    build:
      context: ..
      dockerfile: ops/Containerfile
    command: [paddock, prepare]
    volumes:
      - /var/cache/paddock:/var/cache/paddock

  paddock:
    <<: *paddock
    command: [paddock, up]
    restart: unless-stopped
    stop_grace_period: 45s
    depends_on:
      postgres:
        condition: service_healthy
      prepare:
        condition: service_completed_successfully
    environment:
      PADDOCK_DATABASE_URL: host=/run/postgresql user=paddock dbname=paddock
      PADDOCK_CGROUP_PARENT: paddock
    # Sandboxes' processes, cgroups and mounts are the host's, so they outlive this container.
    pid: host
    cgroup: host
    volumes:
      - /var/lib/paddock:/var/lib/paddock:rshared
      - /var/cache/paddock:/var/cache/paddock
      - /run/paddock-net:/run/paddock-net
      - /sys/fs/cgroup:/sys/fs/cgroup
      - /dev:/dev
      - socket:/run/postgresql

volumes:
  database:
  socket:
