//go:build boot

package boot

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"cherry-autoscaler/internal/simulator"
	"cherry-autoscaler/internal/simulator/sandbox"
)

// The guest's size, which the plan on sale states too.
const (
	guestCPUs     = 1
	guestMemoryGB = 4
	guestDiskGB   = 20
)

const networkConfig = `version: 2
ethernets:
  public:
    match: {macaddress: "52:54:00:00:00:01"}
    addresses: [%s/24]
    routes: [{to: default, via: ` + hostPublic + `}]
  private:
    match: {macaddress: "52:54:00:00:00:02"}
    addresses: [%s/24]
`

// guest is an ordered server, played by QEMU.
type guest struct {
	simulator.Machine
	t    *testing.T
	box  *sandbox.Sandbox
	dir  string
	qemu *sandbox.Process
}

// newGuest gives a fresh disk the user data that Cherry received, byte for byte.
func newGuest(t *testing.T, box *sandbox.Sandbox, m simulator.Machine) *guest {
	g := &guest{Machine: m, t: t, box: box, dir: t.TempDir()}
	for name, content := range map[string]string{
		"user-data":      m.UserData,
		"meta-data":      fmt.Sprintf("instance-id: server-%d\nlocal-hostname: %s\n", m.ID, m.Hostname),
		"network-config": fmt.Sprintf(networkConfig, m.PublicIP(), m.PrivateIP()),
	} {
		require.NoError(t, os.WriteFile(filepath.Join(g.dir, name), []byte(content), 0o600))
	}
	base, err := filepath.Abs(built + "disk/disk.raw")
	require.NoError(t, err)
	g.run("genisoimage", "-quiet", "-output", "seed.iso", "-volid", "cidata", "-joliet", "-rock", "user-data", "meta-data", "network-config")
	g.run("qemu-img", "create", "-f", "qcow2", "-F", "raw", "-b", base, "disk.qcow2")
	require.NoError(t, os.MkdirAll(built+"logs", 0o750))
	require.NoError(t, os.RemoveAll(g.logFile("journal")))
	require.NoError(t, os.RemoveAll(g.logFile("console")))
	t.Cleanup(func() {
		if g.qemu != nil {
			g.cutPower()
		}
		t.Log("The guest's journal is in", strings.TrimPrefix(g.logFile("journal"), root))
	})
	return g
}

func (g *guest) run(program string, args ...string) {
	cmd := exec.CommandContext(g.t.Context(), program, args...)
	cmd.Dir = g.dir
	out, err := cmd.CombinedOutput()
	require.NoError(g.t, err, string(out))
}

func (g *guest) logFile(kind string) string {
	return built + "logs/" + g.t.Name() + "." + kind
}

// powerOn boots the guest. QEMU ends when the guest reboots.
func (g *guest) powerOn(kernelArgs string) {
	qemu, err := g.box.Spawn("qemu-system-x86_64", nil,
		"-accel", "tcg", "-machine", "q35", "-cpu", "Nehalem", "-smp", fmt.Sprint(guestCPUs), "-m", fmt.Sprint(guestMemoryGB, "G"),
		"-nodefaults", "-display", "none", "-no-reboot",
		"-kernel", built+"disk/vmlinuz", "-append", "root=/dev/nvme0n1 rw console=ttyS0 mitigations=off "+kernelArgs,
		"-drive", "if=none,id=disk,file="+filepath.Join(g.dir, "disk.qcow2"), "-device", "nvme,drive=disk,serial=disk",
		"-drive", "if=virtio,format=raw,readonly=on,file="+filepath.Join(g.dir, "seed.iso"),
		"-netdev", "tap,id=public,ifname=public,script=no,downscript=no", "-device", "virtio-net-pci,netdev=public,mac=52:54:00:00:00:01,romfile=",
		"-netdev", "tap,id=private,ifname=private,script=no,downscript=no", "-device", "virtio-net-pci,netdev=private,mac=52:54:00:00:00:02,romfile=",
		"-chardev", "file,id=console,append=on,path="+g.logFile("console"), "-serial", "chardev:console",
		"-chardev", "file,id=journal,append=on,path="+g.logFile("journal"),
		"-device", "virtio-serial-pci", "-device", "virtserialport,chardev=journal,name=journal",
		"-device", "virtio-rng-pci")
	require.NoError(g.t, err)
	g.qemu = qemu
}

// cutPower loses all that the guest has not yet written to its disk.
func (g *guest) cutPower() {
	g.qemu.Kill()
}

func (g *guest) logged(text string) bool {
	journal, _ := os.ReadFile(g.logFile("journal")) // It is missing until QEMU has started.
	return strings.Contains(string(journal), text)
}
