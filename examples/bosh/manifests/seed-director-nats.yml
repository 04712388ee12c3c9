# An ops file for a Director. It lets the director and the health monitor into NATS
# from the start, however late UAA is. The nats job's sync replaces the file later.
- type: replace
  path: /releases/-
  value:
    name: waitgate
    url: file://((waitgate_release_tarball))

- type: replace
  path: /instance_groups/name=bosh/jobs/-
  value:
    name: waitgate
    release: waitgate
    properties:
      seed:
        path: /var/vcap/data/nats/auth.json
        owner: vcap:vcap
        mode: "0640"
        reload: {pid_file: /var/vcap/sys/run/bpm/nats/nats.pid}
        nats_auth:
          verify_and_map: true
          # Certificates, because the nats job's pre-start is writing its subject files at this same time.
          users:
            - certificate: /var/vcap/jobs/nats/config/nats_director_client_certificate.pem
              publish: [agent.*, hm.director.alert]
              subscribe: [director.>]
            - certificate: /var/vcap/jobs/nats/config/nats_hm_client_certificate.pem
              subscribe: [hm.agent.heartbeat.*, hm.agent.alert.*, hm.agent.shutdown.*, hm.director.alert]
