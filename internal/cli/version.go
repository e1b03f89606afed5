package cli

import (
	"fmt"
	"io"
	"runtime"
	"runtime/debug"
	"strings"

	"github.com/spf13/cobra"

	"cherry-autoscaler/internal/settings"
)

type versionReport struct {
	Version  string `json:"version"`
	Core     string `json:"core"`
	Go       string `json:"go"`
	Platform string `json:"platform"`
}

func versionCommand(s *session) *cobra.Command {
	s.clusterOnly = true
	return &cobra.Command{
		Use:     "version",
		Short:   "Show this release, and that of the core inside it",
		Example: "  autoscaler version -o json",
		Args:    cobra.NoArgs,
		// It answers even if the flags for logging are wrong.
		PersistentPreRun: func(*cobra.Command, []string) {},
		RunE:             func(*cobra.Command, []string) error { return s.show(currentVersion()) },
	}
}

func currentVersion() versionReport {
	v := versionReport{Version: settings.Version, Core: "unknown", Go: runtime.Version(), Platform: runtime.GOOS + "/" + runtime.GOARCH}
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, module := range info.Deps {
			if module.Path == "sigs.k8s.io/cluster-autoscaler" {
				v.Core = strings.TrimPrefix(module.Version, "v0.0.0-k8s.v")
			}
		}
	}
	return v
}

func (v versionReport) String() string {
	return fmt.Sprintf("cherry-autoscaler %s (cluster-autoscaler core %s)", v.Version, v.Core)
}

func (v versionReport) print(w io.Writer) {
	fmt.Fprintln(w, v)
}
