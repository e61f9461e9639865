# The receiver, two more workers and PostgreSQL. It needs POSTGRES_PASSWORD in a file named .env beside this one.
# The containers share one data folder, and with it the git cache and the key to what /setup stores.
name: diffjury

x-on-postgres: &on-postgres
  extends:
    file: compose.yml
    service: diffjury
  environment:
    DIFFJURY_DATABASE_URL: postgresql://diffjury@postgres/diffjury
    PGPASSWORD: ${POSTGRES_PASSWORD:?set it in deploy/.env} # outside the URL, it needs no escaping
  depends_on:
    postgres:
      condition: service_healthy

services:
  diffjury: *on-postgres

  worker:
    <<: *on-postgres
    command: [worker]
    ports: !reset []
    healthcheck:
      disable: true # the image's own asks a port, and a worker has none
    deploy:
      replicas: 2

  postgres:
    image: postgres:17
    command: [postgres, -c, max_connections=200] # a worker opens up to 15
    environment:
      POSTGRES_USER: diffjury
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in deploy/.env}
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=diffjury] # while it initialises, only its socket answers
      interval: 5s
      start_period: 60s
    volumes:
      - postgres:/var/lib/postgresql/data
    restart: unless-stopped

volumes:
  data:
  postgres:
