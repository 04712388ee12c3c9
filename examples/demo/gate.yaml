probes:
  - name: provider
    oauth2:
      issuer: ${PROVIDER_URL}
      client_id: demo
      client_secret: ${CLIENT_SECRET}
      save: {path: token}
  - name: nats
    nats: {url: "${NATS_URL}", user: app, password: "${NATS_PASSWORD}"}
fallback:
  upstream: [provider]
  path: auth.json
  nats_auth:
    verify_and_map: true
    users:
      - {subject: CN=monitor, subscribe: ["alerts.>"]}
