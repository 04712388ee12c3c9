# A prestart task for the exec driver. The app starts once it has exited 0.
#   nomad job run -var api_url=https://api.example.com/healthz exec.nomad.hcl

variable "api_url" {
  type = string
}

variable "waitgate" {
  description = "The binary, in a folder that the driver copies into its chroot, as it does /usr."
  type        = string
  default     = "/usr/local/bin/waitgate"
}

job "web" {
  group "web" {
    # Two waits of 4m and the pause between them end before healthy_deadline,
    # so a failed deployment has waitgate's cause in its log.
    restart {
      attempts = 1
      delay    = "15s"
      interval = "30m"
      mode     = "fail"
    }

    update {
      healthy_deadline  = "10m"
      progress_deadline = "15m"
    }

    task "waitgate" {
      driver = "exec"

      lifecycle {
        hook    = "prestart"
        sidecar = false
      }

      config {
        command = var.waitgate
        args    = ["-c", "${NOMAD_TASK_DIR}/gate.yaml"]
      }

      # The workload identity, as NOMAD_TOKEN. The nomad probe sends it to the Task API socket.
      identity {
        env = true
      }

      env {
        API_URL = var.api_url
      }

      # $$ leaves the variable to waitgate, so that its value is never read as YAML or as a template.
      template {
        destination = "local/gate.yaml"
        data        = <<-YAML
          timeout: 4m
          probes:
            - name: nomad
              nomad: {}
            - name: api
              http:
                url: $${API_URL}
        YAML
      }

      resources {
        cpu    = 50
        memory = 64
      }
    }

    task "app" {
      driver = "exec"

      config {
        command = "/usr/local/bin/app"
      }
    }
  }
}
