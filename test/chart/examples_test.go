package chart

import (
	"encoding/json"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	buffer "k8s.io/autoscaler/cluster-autoscaler/apis/capacitybuffer/autoscaling.x-k8s.io/v1beta1"
	quota "k8s.io/autoscaler/cluster-autoscaler/apis/capacityquota/autoscaling.x-k8s.io/v1beta1"
	request "k8s.io/autoscaler/cluster-autoscaler/apis/provisioningrequest/autoscaling.x-k8s.io/v1"
	clientscheme "k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/yaml"

	"cherry-autoscaler/internal/bootstrap"
	"cherry-autoscaler/internal/offering"
	"cherry-autoscaler/internal/pool"
	"cherry-autoscaler/internal/settings"
	"cherry-autoscaler/internal/testtool"
)

func TestEveryExampleLoads(t *testing.T) {
	require.NoError(t, fs.WalkDir(os.DirFS(examples), ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		t.Run(path, func(t *testing.T) {
			text, err := pool.ReadFile(examples + path)
			require.NoError(t, err)
			switch filepath.Dir(path) {
			case "pools":
				checkPools(t, text)
			case "values":
				out, err := template(t, "{}", "minimal.yaml", entry.Name())
				require.NoError(t, err, out)
				// A dry run's pools are in its Secret.
				for _, secret := range objects[corev1.Secret](t, out) {
					out += string(secret.Data["pools.yaml"])
				}
				checkPools(t, out)
			case "gitops":
				checkGitOps(t, text)
			case "manifests":
				assert.Len(t, objects[appsv1.Deployment](t, text), 1)
				assert.Len(t, objects[rbacv1.ClusterRole](t, text), 1)
			case "workloads":
				checkWorkload(t, text)
			default:
				require.Equal(t, "cloud-config", path, "no check is known for this example")
				s, err := settings.Load(settings.Input{
					CloudConfig: examples + path, Nodes: []string{"0:10:workers", "1:5:small"}, Offline: true, Getenv: func(string) string { return "" },
				})
				require.NoError(t, err)
				assert.Empty(t, s.Warnings)
			}
		})
		return nil
	}))
}

// checkGitOps renders the chart that the file's last object names, with that object's values.
func checkGitOps(t *testing.T, text string) {
	t.Helper()
	documents := strings.Split(text, "\n---\n")
	var obj struct {
		Spec struct {
			Source struct { // Argo CD's.
				Path string
				Helm struct{ ValuesObject json.RawMessage }
			}
			Chart  struct{ Spec struct{ Chart string } } // Flux's.
			Values json.RawMessage
		}
	}
	require.NoError(t, yaml.Unmarshal([]byte(documents[len(documents)-1]), &obj))
	assert.Equal(t, chartDir, "../../"+obj.Spec.Source.Path+obj.Spec.Chart.Spec.Chart)
	out, err := template(t, string(obj.Spec.Source.Helm.ValuesObject)+string(obj.Spec.Values))
	require.NoError(t, err, out)
	checkPools(t, out)
}

func checkPools(t *testing.T, text string) {
	t.Helper()
	objects, err := pool.ParseObjects(text)
	require.NoError(t, err)
	for i := range objects {
		p, err := pool.FromObject(&objects[i])
		require.NoError(t, err)
		require.NoError(t, pool.Mistyped(objects[i].Annotations))
		warning, err := bootstrap.Check("prod", p)
		require.NoError(t, err)
		assert.Empty(t, warning)
		if strings.HasPrefix(p.Bootstrap.UserData, "#!") {
			script, err := bootstrap.Preview("prod", p, offering.Offering{}, bootstrap.ClusterInfo{})
			require.NoError(t, err)
			out, err := testtool.Run(t, script, "shellcheck", "-")
			require.NoError(t, err, out)
		}
	}
}

func checkWorkload(t *testing.T, text string) {
	t.Helper()
	scheme := runtime.NewScheme()
	builder := runtime.NewSchemeBuilder(clientscheme.AddToScheme, buffer.AddToScheme, quota.AddToScheme, request.AddToScheme)
	require.NoError(t, builder.AddToScheme(scheme))
	for document := range strings.SplitSeq(text, "\n---\n") {
		_, _, err := serializer.NewCodecFactory(scheme, serializer.EnableStrict).UniversalDeserializer().Decode([]byte(document), nil, nil)
		require.NoError(t, err)
	}
}
