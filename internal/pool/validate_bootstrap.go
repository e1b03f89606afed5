package pool

import (
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"
)

// flagPattern matches a kubelet flag's name, and keeps it inert in a script.
var flagPattern = regexp.MustCompile(`^[a-z][a-z0-9-]*$`)

// managedKubeletFlags are set from the pool's own fields, which the autoscaler plans with.
var managedKubeletFlags = []string{"node-labels", "register-with-taints", "kube-reserved", "max-pods"}

// validateBootstrap holds the rules about bootstrap that the CRD does not.
func (p *Pool) validateBootstrap() field.ErrorList {
	var errs field.ErrorList
	path := field.NewPath("bootstrap")
	if err := CheckEndpoint(p.Bootstrap.APIServerEndpoint); err != nil {
		errs = append(errs, invalid(path.Child("apiServerEndpoint"), err.Error()))
	}
	image := strings.ToLower(p.Image)
	if p.Bootstrap.Kubeadm != nil && !strings.HasPrefix(image, "ubuntu") && !strings.HasPrefix(image, "debian") {
		errs = append(errs, invalid(field.NewPath("image"), "bootstrap.kubeadm needs an Ubuntu or Debian image"))
	}
	join := p.Bootstrap.BuiltIn()
	if join == nil {
		return errs
	}
	if _, set := join.KubeletExtraArgs["node-ip"]; set && p.Bootstrap.NodeIP != "" {
		errs = append(errs, field.Forbidden(path.Child("nodeIP"), "cannot be given with the kubelet flag node-ip"))
	}
	return append(errs, validateKubeletArgs(path.Child(p.Bootstrap.Distribution(), "kubeletExtraArgs"), join.KubeletExtraArgs)...)
}

func validateKubeletArgs(path *field.Path, args map[string]string) field.ErrorList {
	var errs field.ErrorList
	for _, name := range sortedKeys(args) {
		arg := entry(path, name)
		if !flagPattern.MatchString(name) {
			errs = append(errs, invalid(arg, "must be a flag's name without dashes in front"))
		}
		if slices.Contains(managedKubeletFlags, name) {
			errs = append(errs, field.Forbidden(arg, "is set from the pool's labels, taints, reserved or maxPods, so that the autoscaler knows of it"))
		}
		if strings.ContainsAny(args[name], " \t\r\n\"'\\") {
			errs = append(errs, invalid(arg, "must hold no white space, quote or backslash"))
		}
	}
	return errs
}
