# An app that needs a UAA on another VM, and a NATS server on its own.
name: app

releases:
  - {name: waitgate, version: latest}
  - {name: bpm, version: latest}

stemcells:
  - {alias: default, os: ubuntu-jammy, version: latest}

update: {canaries: 1, max_in_flight: 1, canary_watch_time: 1000-60000, update_watch_time: 1000-60000}

instance_groups:
  - name: app
    instances: 1
    azs: [z1]
    vm_type: default
    stemcell: default
    networks: [{name: default}]
    jobs:
      # Add the jobs that bring the NATS server and the app's package.
      - {name: bpm, release: bpm}

      - name: waitgate
        release: waitgate
        properties:
          pre_start:
            timeout: 10m
            probes:
              - name: uaa
                oauth2:
                  url: https://uaa.example.internal:8443/oauth/token
                  client_id: app
                  client_secret: ((uaa_client_secret))
                  tls: {ca: ((uaa_tls.ca))}
          # To monit, a waiting waitgate is a running process. This keeps the deploy from moving on too soon.
          post_start:
            timeout: 5m
            probes:
              - http://127.0.0.1:8080/healthz

      - name: gated
        release: waitgate
        properties:
          gate:
            timeout: 5m
            probes:
              - nats: {url: "nats://127.0.0.1:4222", user: app, password: ((nats_password))}
          command: [/var/vcap/packages/app/bin/app, --port, "8080"]
