package v1alpha1

// Bootstrap gives a server its user data.
// +kubebuilder:validation:XValidation:rule="[has(self.kubeadm), has(self.userData), has(self.userDataSecretRef)].exists_one(x, x)",message="give exactly one of kubeadm, userData and userDataSecretRef"
type Bootstrap struct {
	// Joins an Ubuntu or Debian server to a kubeadm cluster. `{}` is enough.
	Kubeadm *Kubeadm `json:"kubeadm,omitempty"`
	// A Go template for the user data, in plain text.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=262144
	UserData string `json:"userData,omitempty"`
	// A Secret in the autoscaler's namespace that holds such a template.
	UserDataSecretRef *SecretRef `json:"userDataSecretRef,omitempty"`
	// Where servers reach the API server, as `host:port`. Default: the address in `kube-public/cluster-info`.
	// +kubebuilder:validation:MaxLength=270
	APIServerEndpoint string `json:"apiServerEndpoint,omitempty"`
}

// Kubeadm tunes the built-in user data.
type Kubeadm struct {
	// Bash commands to run after the packages are installed and before the join.
	// +kubebuilder:validation:MaxItems=100
	PreJoinCommands []string `json:"preJoinCommands,omitempty"`
	// Bash commands to run after the join.
	// +kubebuilder:validation:MaxItems=100
	PostJoinCommands []string `json:"postJoinCommands,omitempty"`
	// Extra kubelet flags without their dashes, such as `cloud-provider: external`.
	// +kubebuilder:validation:MaxProperties=50
	KubeletExtraArgs map[string]string `json:"kubeletExtraArgs,omitempty"`
}

// SecretRef names one key of a Secret.
type SecretRef struct {
	// The Secret's name.
	// +kubebuilder:validation:MinLength=1
	Name string `json:"name"`
	// The key. Default: `userData`.
	Key string `json:"key,omitempty"`
}
