# shellcheck shell=bash
# DISTRIBUTION is k3s or rke2.

install_packages() {
  download "$INSTALLER" /run/cherry-join/install.sh
  # Each installer reads its own variables. Neither starts the agent.
  INSTALL_K3S_VERSION=$VERSION INSTALL_K3S_EXEC=agent INSTALL_K3S_SKIP_ENABLE=true \
    INSTALL_RKE2_VERSION=$VERSION INSTALL_RKE2_TYPE=agent sh /run/cherry-join/install.sh
  systemctl daemon-reload
  # The cluster remembers this file from the agent's first start, so it must be on the disk by then.
  mkdir -p /etc/rancher/node "/etc/rancher/$DISTRIBUTION" "/var/lib/rancher/$DISTRIBUTION/agent"
  (umask 077 && cat /proc/sys/kernel/random/uuid >/etc/rancher/node/password)
}

join_cluster() {
  ./pre-join.sh
  write_config "/etc/rancher/$DISTRIBUTION/config.yaml"
  # A power cut can leave empty keys, which the agent would try to use.
  find "/var/lib/rancher/$DISTRIBUTION/agent" -maxdepth 1 -type f -empty -delete
  # This returns once the agent is up.
  systemctl start "$DISTRIBUTION-agent"
  systemctl enable "$DISTRIBUTION-agent"
}
