# Needs a file .env beside it: see docs/deployment.md.

x-app: &app
  image: hellaswag-workbench
  pull_policy: never
  init: true
  restart: unless-stopped
  env_file: .env
  environment: &environment
    PUBLIC_URL: ${PUBLIC_URL:?Set PUBLIC_URL in .env}
    SECRET_KEY: ${SECRET_KEY:?Set SECRET_KEY in .env}
    DATABASE_URL: postgres://hellaswag:${POSTGRES_PASSWORD:?Set POSTGRES_PASSWORD in .env}@postgres:5432/hellaswag
    REDIS_URL: redis://redis:6379/0
  volumes:
    - data:/data
    - models:/models
  depends_on:
    migrate: {condition: service_completed_successfully}
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-worker: &worker
  <<: *app
  healthcheck: {test: [CMD, hellaswag, health, worker], interval: 60s, timeout: 30s, start_period: 60s}

services:
  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: hellaswag
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD}
    shm_size: 256mb
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck: {test: [CMD, pg_isready, -h, 127.0.0.1, -U, hellaswag], interval: 5s, retries: 24}

  redis:
    image: redis:7-alpine
    restart: unless-stopped
    user: redis
    # It keeps nothing: the database holds the truth, and lost messages are sent again.
    command: [redis-server, --save, ""]
    healthcheck: {test: [CMD, redis-cli, ping], interval: 10s}

  migrate:
    <<: *app
    build: .
    pull_policy: build
    restart: "no"
    command: [hellaswag, migrate]
    depends_on:
      postgres: {condition: service_healthy}

  web:
    <<: *app
    command:
      - gunicorn
      - hellaswag_site.wsgi
      - --bind=0.0.0.0:8000
      - --workers=${WEB_WORKERS:-2}
      - --threads=8
      - --preload
    environment:
      <<: *environment
      PROMETHEUS_MULTIPROC_DIR: /metrics
    tmpfs: ["/metrics:mode=1777"]
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/healthz')"]
      interval: 10s
      timeout: 10s
      start_period: 30s

  scheduler:
    <<: *app
    command: [hellaswag, scheduler]
    healthcheck: {test: [CMD, hellaswag, health, scheduler], interval: 60s, timeout: 30s, start_period: 60s}

  worker-cpu:
    <<: *worker
    command: [hellaswag, worker, --queues=cpu]

  worker-crowd:
    <<: *worker
    command: [hellaswag, worker, --queues=crowd]

  # Models on the CPU. With the profile `gpu`, set CPU_MODEL_WORKERS=0.
  worker-models:
    <<: *worker
    command: [hellaswag, worker, --queues=gpu]
    deploy:
      replicas: ${CPU_MODEL_WORKERS:-1}

  worker-gpu:
    <<: *worker
    profiles: [gpu]
    command: [hellaswag, worker, --queues=gpu]
    deploy:
      resources:
        reservations:
          devices: [{driver: nvidia, count: 1, capabilities: [gpu]}]

  proxy:
    image: caddy:2-alpine
    restart: unless-stopped
    command: [caddy, run, --config, /etc/caddy/Caddyfile, --adapter, caddyfile]
    environment:
      PUBLIC_URL: ${PUBLIC_URL}
      UPSTREAM: web:8000
    ports: ["80:80", "443:443"]
    volumes:
      - ./Caddyfile:/etc/caddy/Caddyfile:ro
      - certificates:/data
    depends_on:
      web: {condition: service_started}
    healthcheck: {test: [CMD, nc, -z, 127.0.0.1, "443"], interval: 30s}

volumes:
  postgres:
  data:
  models:
  certificates:
