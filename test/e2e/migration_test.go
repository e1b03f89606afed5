//go:build e2e

package e2e

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// grantFromTheDocs gives a service account the rows of the table in docs/reference/permissions.md whose first cell starts with one of these words.
func (c *cluster) grantFromTheDocs(account string, needed ...string) {
	page, err := os.ReadFile(root + "docs/reference/permissions.md")
	require.NoError(c.t, err)
	list := func(cell string) []string { return strings.Fields(strings.NewReplacer(",", "", "`", "").Replace(cell)) }
	for i, line := range strings.Split(string(page), "\n") {
		for _, words := range needed {
			if !strings.HasPrefix(line, "| "+words) {
				continue
			}
			cells := strings.Split(line, "|")
			role := &rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("line-", i)}, Rules: []rbacv1.PolicyRule{{
				APIGroups: []string{strings.Trim(cells[2], " `")}, Resources: list(cells[3]), Verbs: list(cells[4]), ResourceNames: list(cells[6]),
			}}}
			_, err := c.Kube.RbacV1().ClusterRoles().Create(c.t.Context(), role, metav1.CreateOptions{})
			require.NoError(c.t, err)
			binding := "clusterrolebinding"
			if namespace := strings.Trim(cells[5], " `"); namespace != "" {
				binding = "rolebinding --namespace=" + namespace
			}
			c.kubectl(fmt.Sprintf("create %s %s --clusterrole=%[2]s --serviceaccount=kube-system:%s", binding, role.Name, account))
		}
	}
}

func TestTheDocumentedPermissionsAreEnough(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	c.kubectl("create serviceaccount cluster-autoscaler --namespace=kube-system")
	c.grantFromTheDocs("cluster-autoscaler", "Always", "To keep costs", "Unless", "For a token per server", "With pool objects, `.CACertHash`")
	r := c.start(c.Env(), append([]string{
		"--cloud-config=" + root + "examples/cloud-config", "--nodes=0:10:workers", "--kubeconfig=" + c.kubeconfigOf("cluster-autoscaler"),
	}, quick...)...)
	c.deploy("1", "")
	c.await("the pod", func() bool {
		require.NoError(t, r.Ended())
		return c.running() == 1
	})
	c.kubectl("scale deployment web --replicas=0")
	c.awaitCount("the node to go", c.nodeCount, 0)
	require.NotContains(t, r.Log(), "forbidden")
}
