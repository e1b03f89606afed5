# Set apiServerEndpoint to one of your k3s servers, or to their load balancer.
apiVersion: autoscaling.cherryservers.com/v1alpha1
kind: CherryNodePool
metadata:
  name: k3s
spec:
  maxSize: 10
  plans: [amd-ryzen-9950x]
  regions: [LT-Siauliai]
  bootstrap:
    apiServerEndpoint: 192.0.2.10:6443
    userData: |
      #!/bin/bash
      set -euo pipefail
      server=https://{{ quote .APIServerEndpoint }}
      labels={{ quote .Labels }}
      taints={{ quote .Taints }}
      reserved={{ quote .KubeReserved }}
      install -d -m 700 /etc/rancher/k3s
      cd /etc/rancher/k3s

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

      curl -sSfL https://get.k3s.io | INSTALL_K3S_VERSION=v{{ .KubernetesVersion }}+k3s1 sh -s - agent
