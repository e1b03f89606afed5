package v1alpha1

// Bootstrap gives a server its user data.
// +kubebuilder:validation:XValidation:rule="[has(self.kubeadm), has(self.k3s), has(self.rke2), has(self.userData), has(self.userDataSecretRef)].exists_one(x, x)",message="give exactly one of kubeadm, k3s, rke2, userData and userDataSecretRef"
// +kubebuilder:validation:XValidation:rule="!(has(self.k3s) || has(self.rke2)) || (has(self.apiServerEndpoint) && size(self.apiServerEndpoint) > 0)",message="k3s and rke2 need apiServerEndpoint, because those clusters do not publish their address"
type Bootstrap struct {
	// Joins an Ubuntu or Debian server to a kubeadm cluster. `{}` is enough.
	Kubeadm *Kubeadm `json:"kubeadm,omitempty"`
	// Joins a server to a k3s cluster. `{}` is enough, with `apiServerEndpoint`.
	K3s *Rancher `json:"k3s,omitempty"`
	// Joins a server to an RKE2 cluster. It has the same fields as `k3s`.
	RKE2 *Rancher `json:"rke2,omitempty"`
	// A Go template for the user data, in plain text.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=262144
	UserData string `json:"userData,omitempty"`
	// A Secret in the autoscaler's namespace that holds such a template.
	UserDataSecretRef *SecretRef `json:"userDataSecretRef,omitempty"`
	// Where servers reach the API server, as `host:port`. For RKE2, give the port for joining, 9345. Default: the address in `kube-public/cluster-info`.
	// +kubebuilder:validation:MaxLength=270
	APIServerEndpoint string `json:"apiServerEndpoint,omitempty"`
	// Which of its addresses a node gives the cluster: `public` or `private`. Default: the kind that the cluster's other nodes use.
	NodeIP NodeIP `json:"nodeIP,omitempty"`
}

// NodeIP is a kind of address.
// +kubebuilder:validation:Enum=public;private
type NodeIP string

// The kinds of address that a server has.
const (
	PublicIP  NodeIP = "public"
	PrivateIP NodeIP = "private"
)

// Join holds the settings that all built-in user data shares.
type Join struct {
	// Bash commands to run before anything is installed.
	// +kubebuilder:validation:MaxItems=100
	PreInstallCommands []string `json:"preInstallCommands,omitempty"`
	// Bash commands to run after the packages are installed and before the join.
	// +kubebuilder:validation:MaxItems=100
	PreJoinCommands []string `json:"preJoinCommands,omitempty"`
	// Bash commands to run after the join.
	// +kubebuilder:validation:MaxItems=100
	PostJoinCommands []string `json:"postJoinCommands,omitempty"`
	// Extra kubelet flags without their dashes, such as `cloud-provider: external`.
	// +kubebuilder:validation:MaxProperties=50
	KubeletExtraArgs map[string]string `json:"kubeletExtraArgs,omitempty"`
	// An HTTP proxy for the installation, your commands and image pulls.
	Proxy *Proxy `json:"proxy,omitempty"`
}

// Kubeadm tunes the built-in user data for kubeadm.
type Kubeadm struct {
	Join `json:",inline"`
	// A mirror to use in place of `https://pkgs.k8s.io`.
	KubernetesMirror URL `json:"kubernetesMirror,omitempty"`
	// A mirror to use in place of `https://download.docker.com`, which has containerd.
	DockerMirror URL `json:"dockerMirror,omitempty"`
}

// Rancher tunes the built-in user data for k3s or RKE2.
type Rancher struct {
	Join `json:",inline"`
	// A copy of the install script to use in place of `https://get.k3s.io` or `https://get.rke2.io`.
	InstallerURL URL `json:"installerURL,omitempty"`
}

// URL is the address of a download.
// +kubebuilder:validation:MaxLength=500
// +kubebuilder:validation:XValidation:rule="self.matches('^https?://[A-Za-z0-9][A-Za-z0-9._~:/+-]*$')",message="must be an http or https URL with no user, query or white space"
type URL string

// Proxy is an HTTP proxy. The rule for its URL is here, and not on the field, so that a refusal does not repeat a password.
// +kubebuilder:validation:XValidation:rule="self.url.matches('^https?://([A-Za-z0-9._~%:-]+@)?[A-Za-z0-9][A-Za-z0-9._-]*(:[0-9]{1,5})?/?$')",message="url must be like http://host:3128; percent-encode a user and password"
type Proxy struct {
	// The proxy's address, such as `http://10.0.0.5:3128`.
	// +kubebuilder:validation:MaxLength=500
	URL string `json:"url"`
	// More hosts, domains and CIDRs to reach directly. Loopback, private ranges, cluster names and the API server always are.
	// +kubebuilder:validation:MaxItems=100
	// +kubebuilder:validation:items:Pattern=`^[A-Za-z0-9._:/*-]+$`
	NoProxy []string `json:"noProxy,omitempty"`
}

// SecretRef names one key of a Secret.
type SecretRef struct {
	// The Secret's name.
	// +kubebuilder:validation:MinLength=1
	Name string `json:"name"`
	// The key. Default: `userData`.
	Key string `json:"key,omitempty"`
}

// Distribution names the built-in user data as its field does. It is empty if the user data is a template.
func (b *Bootstrap) Distribution() string {
	name, _ := b.builtIn()
	return name
}

// BuiltIn returns the shared settings of the built-in user data, or nil if the user data is a template.
func (b *Bootstrap) BuiltIn() *Join {
	_, join := b.builtIn()
	return join
}

func (b *Bootstrap) builtIn() (name string, join *Join) {
	switch {
	case b.Kubeadm != nil:
		return "kubeadm", &b.Kubeadm.Join
	case b.K3s != nil:
		return "k3s", &b.K3s.Join
	case b.RKE2 != nil:
		return "rke2", &b.RKE2.Join
	}
	return "", nil
}
