# docker compose run --rm tests
services:
  postgres:
    image: postgres:17
    environment:
      POSTGRES_PASSWORD: &password "${POSTGRES_PASSWORD:-only-for-tests}"

  nats:
    image: nats:2

  gate:
    image: registry.example.com/waitgate:VERSION
    read_only: true
    cap_drop: [ALL]
    depends_on: [postgres, nats]
    environment:
      POSTGRES_PASSWORD: *password
      # $$ leaves the variable to waitgate, so that the password is never read as YAML.
      WAITGATE_YAML: |
        timeout: 2m
        probes:
          - postgres://postgres:$${POSTGRES_PASSWORD}@postgres:5432/postgres
          - nats://nats:4222

  tests:
    image: registry.example.com/app-tests:VERSION
    command: [make, test]
    environment:
      POSTGRES_PASSWORD: *password
    depends_on:
      gate:
        condition: service_completed_successfully
