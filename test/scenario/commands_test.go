package scenario

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/spf13/cobra"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"cherry-autoscaler/api/v1alpha1"
	"cherry-autoscaler/internal/cli"
	"cherry-autoscaler/internal/pool"
	"cherry-autoscaler/internal/simulator"
)

type result struct {
	out, log string
	code     int
}

// command runs one of the operator's commands. With "offline" as its first word, there is no Kubernetes API.
func (w *world) command(stdin, args string) result {
	args, noCluster := strings.CutPrefix(args, "offline ")
	root := &cobra.Command{Use: "autoscaler", SilenceUsage: true, SilenceErrors: true, Run: func(*cobra.Command, []string) {}}
	flags := w.parse(root.PersistentFlags(), w.cloud)
	cli.AddCommands(root, func(offline bool) (cli.Environment, error) {
		env, err := flags.Environment(offline)
		env.Connect = func() (kubernetes.Interface, client.Client, error) {
			if noCluster {
				return nil, nil, errors.New("connection refused")
			}
			return w.admin, w.objects, nil
		}
		return env, err
	})
	var out, log strings.Builder
	root.SetIn(strings.NewReader(stdin))
	root.SetOut(&out)
	root.SetErr(&log)
	root.SetArgs(strings.Fields(args))
	err := root.ExecuteContext(w.ctx)
	if err != nil {
		log.WriteString(cli.Describe(err))
	}
	return result{out.String(), log.String(), cli.ExitCode(err)}
}

func manifest(name, spec string) string {
	return "---\napiVersion: autoscaling.cherryservers.com/v1alpha1\nkind: CherryNodePool\nmetadata: {name: " + name + "}\nspec: {" + spec + "}\n"
}

var goodPools = manifest("a", "maxSize: 10, plans: ["+simulator.Metal+", "+simulator.VDS+"], regions: [LT-Siauliai], bootstrap: {kubeadm: {}}") +
	manifest("b", `maxSize: 10, maxHourlySpend: "1.5", requirements: {maxCPU: 8}, regions: [NL-Amsterdam], bootstrap: {userData: "#!/bin/bash\nPASSWORD=hunter22 join {{.BootstrapTokenSecret}} {{.Labels}}"}`)

func TestValidate(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		r := w.command(goodPools, "offline validate -f -")
		assert.Equal(t, result{out: `POOL  MIN  MAX  OFFERINGS  IN-STOCK  HIGHEST-BILL/H
a     0    10   2          2         5.36 EUR
b     0    10   2          2         1.50 EUR

Highest possible bill: 6.86 EUR an hour
No problems found.
`}, r)
		assert.Contains(t, w.command(goodPools, "validate -f - --max-hourly-spend=4 -o json").out, `"highestHourlyBill": "4.00 EUR"`)
		r = w.command(goodPools, "validate -f - --user-data=b")
		assert.Regexp(t, `^#!/bin/bash\nPASSWORD=[x.]+ join x{16} .*region=NL-Amsterdam$`, r.out)

		w.stock(simulator.GPUMetal, simulator.Lithuania, 0)
		r = w.command(manifest("a", "maxSize: 1, minSize: 2, plans: [amd-ryzen-995x], regions: [LT-Siaulai], sshKeyIDs: [4], bootstrap: {userData: '{{.Token}}'}")+
			manifest("b", "maxSize: 1, plans: ["+simulator.VDS+"], regions: [LT-Siauliai], image: ubuntu_24_04, bootstrap: {kubeadm: {}}, colour: red")+
			manifest("c", "maxSize: 1, plans: ["+simulator.GPUMetal+"], regions: [LT-Siauliai], bootstrap: {kubeadm: {}}"), "validate -f -")
		assert.Equal(t, 1, r.code)
		assert.Contains(t, r.log, "found 7 problems")
		for _, want := range []string{
			"at least minSize", `did you mean "amd-ryzen-9950x"`, `did you mean "LT-Siauliai"`, "SSH key 4", "field Token",
			`did you mean "ubuntu_24_04_64bit"`, `unknown field "spec.colour"`, "Warning: pool c: all of its offerings are sold out",
		} {
			assert.Contains(t, r.out, want)
		}

		r = w.command("", "validate "+w.file("pools.yaml", manifest("a", `maxSize: "1", reserved: {cpu: 0.5}, plans: [amd-ryzen-995x], regions: [LT-Siauliai], bootstrap: {kubeadm: {}}`)))
		assert.Contains(t, r.log, "found 3 problems", "wrong types hide no other mistake")
		assert.Contains(t, w.command(goodPools, "validate -f - --max-hourly-spend=1e999999999").log, "found 1 problem")
		assert.Contains(t, w.command("", "pools.yaml").log, "autoscaler validate pools.yaml")
		assert.Contains(t, w.command("", "status pools.yaml").log, "pass -f pools.yaml")

		w.env["CHERRY_PROJECT_ID"] = "5"
		assert.Contains(t, w.command(goodPools, "validate -f -").out, "check CHERRY_PROJECT_ID")
		w.env["CHERRY_API_KEY"] = "wrong"
		assert.Contains(t, w.command(goodPools, "validate -f -").out, "the API key was rejected")
		w.env["CHERRY_API_KEY"] = ""
		assert.Zero(t, w.command(goodPools, "validate -f - --offline").code)
		assert.Zero(t, w.calls(simulator.OrderServer))
	})
}

func TestPlans(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		w.stock(simulator.VDS, simulator.Amsterdam, 0)
		assert.Equal(t, result{out: `PLAN             TYPE       ARCH   CPUS  MEMORY  DISK     REGION        MARKET     STOCK  PRICE/H     PRICE/MONTH
amd-ryzen-9950x  baremetal  amd64  16    192 GB  1000 GB  NL-Amsterdam  spot       250    0.4288 EUR  -
amd-ryzen-9950x  baremetal  amd64  16    192 GB  1000 GB  NL-Amsterdam  on-demand  250    0.536 EUR   310.88 EUR
`}, w.command("", "offline plans --region=nl-amsterdam --min-memory=32Gi --in-stock"))

		plans := func(stdin, args string) (slugs []string) {
			var rows []struct{ Plan string }
			r := w.command(stdin, "plans -o json "+args)
			require.NoError(t, json.Unmarshal([]byte(r.out), &rows), r.log)
			for _, row := range rows {
				slugs = append(slugs, row.Plan)
			}
			return slugs
		}
		assert.Equal(t, []string{simulator.Metal, simulator.VDS}, plans(goodPools, "-f - --pool=a"))
		assert.Equal(t, []string{simulator.VDS, simulator.Metal}, plans(goodPools, "-f - --pool=a --sort=cpu"))
		assert.Equal(t, []string{simulator.ARM}, plans("", "--arch=arm64"))
		for args, message := range map[string]string{"--region=Amsterdm": "did you mean", "--sort=size": "must be one of", "-o yaml": "table or json", "--nope": "--help", "extra": "extra"} {
			r := w.command("", "plans "+args)
			assert.Equal(t, 2, r.code, args)
			assert.Contains(t, r.log, message)
		}
	})
}

func TestStatus(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		w.pool("workers", "{minSize: 1}")
		w.existing("forgotten", func(m *simulator.Machine) { m.Created = time.Now() })
		w.start()
		time.Sleep(5 * time.Minute)
		delete(w.env, "CHERRY_PROJECT_ID")

		r := w.command("", "status")
		require.Zero(t, r.code, r.log)
		assert.Contains(t, r.out, "Cluster test, project 123456: 0.5348 EUR an hour. Team credit: 999.4652 EUR.")
		assert.Regexp(t, `workers +1 +10 +1 +0 +0 +0.2674 EUR +can buy`, r.out)
		assert.Regexp(t, `900002 +workers .* Ready +k8s-test-workers-\w+ +\S+ +0.2674 EUR +\d\d:\d\d \S+ +\d`, r.out)
		assert.Regexp(t, `(?s)Orphans, at 0.2674 EUR an hour.*900001 +forgotten`, r.out)

		var status struct{ Servers, Orphans []v1alpha1.ServerStatus }
		require.NoError(t, json.Unmarshal([]byte(w.command("", "status -o json").out), &status))
		assert.Equal(t, []int{900002, 900001}, []int{status.Servers[0].ID, status.Orphans[0].ID})
		assert.Contains(t, w.record(), `"epoch":1`, "looking deposes nobody")
	})
}

func TestWait(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		w.pool("workers", "{minSize: 2, maxSize: 6}")
		w.start()
		time.Sleep(5 * time.Second)
		r := w.command("", "wait workers")
		assert.Equal(t, "Pool workers has 2 ready nodes, at 0.5348 EUR an hour.\n", r.out)
		assert.Contains(t, r.log, "0 of 2 nodes ready, 2 on their way")

		w.stock(simulator.VDS, simulator.Lithuania, 0)
		r = w.command("", "wait workers --ready=3 --timeout=5m")
		assert.Equal(t, 3, r.code)
		assert.Regexp(t, "timed out after 5m0s: .* is sold out", r.log)
		assert.Equal(t, 1, w.command("", "wait workers --ready=7").code)
		assert.Contains(t, w.command("", "wait wokers").log, `did you mean "workers"`)

		w.stock(simulator.VDS, simulator.Lithuania, 10)
		w.fates(simulator.FailsToDeploy, simulator.FailsToDeploy, simulator.FailsToDeploy)
		w.annotate("workers", ours+"min-size", "5")
		r = w.command("", "wait workers --ready=5")
		assert.Equal(t, 1, r.code)
		assert.Regexp(t, "Error: .*failed deployment", r.log)
	})
}

func TestCleanup(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		ordered := func(m *simulator.Machine) { m.Tags[pool.OrderTag] = "x" }
		w.existing("a", ordered)
		w.existing("b", ordered)
		w.existing("forgotten", ordered)
		w.existing("a", nil)
		w.existing("a", func(m *simulator.Machine) { m.Tags[pool.OrderTag], m.Prepaid, m.Hostname = "x", true, "monthly" })
		w.existing("a", func(m *simulator.Machine) { m.Tags[pool.OrderTag], m.Tags[pool.ClusterTag] = "x", "another" })
		w.cloud.With(func(s *simulator.State) { s.OnDelete = nil })
		const cleanup = "offline cleanup --cluster-name=test "
		left := func() (ids []int) {
			for _, m := range w.cloud.Live() {
				ids = append(ids, m.ID-900000)
			}
			return ids
		}

		for _, answer := range []string{"", "no\n"} {
			r := w.command(answer, cleanup)
			assert.Equal(t, 1, r.code)
			assert.Regexp(t, `(?s)did not order it.*prepaid term.*To delete, at 0.8022 EUR an hour`, r.log)
		}
		assert.Zero(t, w.command("", cleanup+"--dry-run --yes").code)
		assert.Zero(t, w.command("", "offline --dry-run cleanup --cluster-name=test --yes").code)
		r := w.command("", cleanup+"--pool=forgoten --yes")
		assert.Equal(t, 2, r.code)
		assert.Contains(t, r.log, `did you mean "forgotten"`)
		assert.Contains(t, w.command("", cleanup+"montly --yes").log, `did you mean "monthly"`)
		assert.Contains(t, w.command("", "offline cleanup --cluster-name=tset --yes").log, `The project has servers of ["another" "test"]`)
		assert.Equal(t, 2, w.command("", cleanup+"--orphans --yes").code, "it does not know the pools")
		assert.Equal(t, 2, w.command("", cleanup+"900006 --yes").code, "another cluster's")
		assert.Equal(t, 2, w.command("", "offline cleanup --yes").code, "no cluster name")
		assert.Equal(t, 2, w.command("", cleanup+"--pool= --yes").code, "an unset variable")
		assert.Equal(t, 2, w.command("", "offline cleanup --yes --cluster-name=staging --cloud-config="+w.file("config", "[global]\ncluster-name = test\n")).code)
		w.pool("unrelated", "{}")
		assert.Equal(t, 2, w.command("", "cleanup --cluster-name=test --orphans --yes").code, "no record says that these pools are this cluster's")
		assert.Len(t, left(), 6)

		assert.Zero(t, w.command("", cleanup+"--orphans --yes -f "+w.file("pools.yaml", goodPools)).code)
		assert.Equal(t, []int{1, 2, 4, 5, 6}, left())
		assert.Contains(t, w.command("YES\r\n", cleanup+"--pool=b").out, "Deleted 1 server.")
		w.fault(simulator.Next(simulator.DeleteServer, 1, simulator.Fault{Status: 400, Message: "locked"}))
		r = w.command("", cleanup+"--yes -o json")
		assert.Equal(t, 1, r.code)
		assert.Contains(t, r.out, "locked")
		assert.Zero(t, w.command("", cleanup+"--yes").code)
		assert.Equal(t, []int{4, 5, 6}, left())
		assert.Zero(t, w.command("", cleanup+"--yes monthly 900004").code)
		assert.Equal(t, []int{6}, left())
	})
}

func TestCommandsKnowTheLoopsCloudConfigPools(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		w.inTree("", "3:5:old")
		w.pool("new", "{minSize: 1}")
		w.existing("old", func(m *simulator.Machine) { m.Tags[pool.OrderTag] = "x" })
		w.start()
		time.Sleep(5 * time.Minute)
		assert.Equal(t, 1, w.calls(simulator.OrderServer), "only the object's minimum is bought for")

		assert.Contains(t, w.command("", "cleanup --orphans --yes").out, "nothing to delete")
		assert.NotContains(t, w.command("", "status").out, "Orphans")
		assert.Contains(t, w.command("", "wait old").log, "--cloud-config")
	})
}
