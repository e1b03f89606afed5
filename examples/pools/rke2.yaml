# Set apiServerEndpoint to one of your RKE2 servers, or to their load balancer.
apiVersion: autoscaling.cherryservers.com/v1alpha1
kind: CherryNodePool
metadata:
  name: rke2
spec:
  maxSize: 10
  plans: [amd-ryzen-9950x]
  regions: [LT-Siauliai]
  bootstrap:
    apiServerEndpoint: 192.0.2.10:9345
    userData: |
      #!/bin/bash
      set -euo pipefail
      server=https://{{ quote .APIServerEndpoint }}
      labels={{ quote .Labels }}
      taints={{ quote .Taints }}
      reserved={{ quote .KubeReserved }}
      install -d -m 700 /etc/rancher/rke2
      cd /etc/rancher/rke2

      # The CA is fetched unverified, held against the pin, and then named in the token.
      curl -ksSf --retry 10 --retry-all-errors "$server/cacerts" >ca.pem
      pin=$(openssl x509 -in ca.pem -pubkey -noout | openssl pkey -pubin -outform der | sha256sum | cut -d' ' -f1)
      [ "sha256:$pin" = {{ quote .CACertHash }} ]
      cat >config.yaml <<END
      server: $server
      token: K10$(sha256sum ca.pem | cut -d' ' -f1)::{{ .BootstrapTokenID }}.{{ .BootstrapTokenSecret }}
      node-label: [$labels]
      node-taint: [$taints]
      kubelet-arg: ["kube-reserved=$reserved"]
      END

      curl -sSfL https://get.rke2.io | INSTALL_RKE2_VERSION=v{{ .KubernetesVersion }}+rke2r1 INSTALL_RKE2_TYPE=agent sh -
      systemctl enable --now rke2-agent
