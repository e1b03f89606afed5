# Closes a node's public interface to all but SSH, ping and replies. The cluster talks over the private network.
apiVersion: autoscaling.cherryservers.com/v1alpha1
kind: CherryNodePool
metadata:
  name: firewalled
spec:
  maxSize: 10
  plans: [amd-ryzen-9950x]
  regions: [LT-Siauliai]
  bootstrap:
    nodeIP: private
    kubeadm:
      # These run before the kubelet first listens.
      preJoinCommands:
        - |
          apt-get -y -o DPkg::Lock::Timeout=300 install nftables
          public=$(ip -4 route show default | sed -n '1s/.* dev \([^ ]*\).*/\1/p')
          cat >/etc/nftables.conf <<END
          # Only this table is replaced. Those of kube-proxy and the network plugin stay.
          table inet public
          delete table inet public
          table inet public {
            # NodePorts and host ports never reach an input chain, so the filter comes before their address translation.
            chain prerouting {
              type filter hook prerouting priority mangle; policy drop;
              iifname != "${public:?no default route}" accept
              ct state established,related accept
              meta l4proto { icmp, ipv6-icmp } accept
              udp dport { 68, 546 } accept comment "DHCP"
              tcp dport 22 accept comment "Add the ports that you serve, as in { 22, 80, 443 }"
            }
          }
          END
          nft -f /etc/nftables.conf
          systemctl enable nftables
