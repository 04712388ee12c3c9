# GitLab runs a job in its image's shell, and waitgate's image has none. Add the binary to your own image:
#   COPY --from=registry.example.com/waitgate:VERSION /waitgate /usr/local/bin/waitgate
test:
  image: registry.example.com/app-tests:VERSION
  services:
    - {name: "postgres:17", alias: postgres}
    - {name: "nats:2", alias: nats}
  variables:
    POSTGRES_PASSWORD: only-for-tests
    DATABASE_URL: postgres://postgres:only-for-tests@postgres:5432/postgres
    NATS_URL: nats://nats:4222
  before_script:
    - waitgate --timeout 2m --junit waitgate.xml "$DATABASE_URL" "$NATS_URL"
  script:
    - make test
  artifacts:
    when: always
    reports:
      junit: waitgate.xml
