package bootstrap_test

import (
	"bytes"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"cherry-autoscaler/internal/testtool"
)

// The ways in which a join can stop.
const (
	failure  = "failure"
	reboot   = "reboot"
	powerCut = "power cut"
)

// server runs the user data's scripts in a folder, with testdata/server.sh in place of its programs.
type server struct {
	t           *testing.T
	root, world string
	flavor      string
	// stop is how the join stops at the step numbered stopAt.
	stop   string
	stopAt int
	log    bytes.Buffer
}

// systemPaths finds the absolute paths that the scripts use.
var systemPaths = regexp.MustCompile(`(?m)(^|[ "=>(])(/(?:etc|var|run)/)`)

func newServer(t *testing.T, flavor, userData string) *server {
	if _, err := exec.LookPath("bash"); err != nil || runtime.GOOS != "linux" {
		testtool.Missing(t, "the join scripts need Linux and bash")
	}
	dir := t.TempDir()
	s := &server{t: t, root: dir + "/root", world: dir + "/world", flavor: flavor}
	for _, folder := range []string{
		"etc/apt/sources.list.d", "etc/modules-load.d", "etc/sysctl.d", "etc/containerd", "var/lib/apt/lists", "run/cherry-join",
	} {
		require.NoError(t, os.MkdirAll(filepath.Join(s.root, folder), 0o700))
	}
	s.write(s.root+"/etc/os-release", "ID=debian\nVERSION_CODENAME=trixie\n")
	s.write(s.root+"/etc/fstab", "/swap.img none swap sw 0 0\n")
	s.write(s.world+"/steps", "0\n")
	for path, content := range writtenFiles(t, userData) {
		s.write(s.root+path, systemPaths.ReplaceAllString(content, "${1}"+s.root+"${2}"))
	}
	// TestPowerCuts in test/boot covers a cut before these files are on the disk.
	require.NoError(t, os.CopyFS(s.world+"/disk", os.DirFS(s.root)))
	return s
}

func (s *server) write(path, content string) {
	require.NoError(s.t, os.MkdirAll(filepath.Dir(path), 0o700))
	// A process that another test forks meanwhile would hold the file open, and then it could not be run.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	require.NoError(s.t, os.WriteFile(path, []byte(content), 0o700))
}

func (s *server) read(path string) string {
	data, _ := os.ReadFile(path) // A missing file reads as empty.
	return string(data)
}

func (s *server) exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func (s *server) steps() int {
	count, err := strconv.Atoi(strings.TrimSpace(s.read(s.world + "/steps")))
	require.NoError(s.t, err)
	return count
}

func (s *server) bash(args ...string) *os.ProcessState {
	stubs, err := filepath.Abs("testdata/server.sh")
	require.NoError(s.t, err)
	cmd := exec.CommandContext(s.t.Context(), "bash", args...)
	cmd.Env = []string{
		"BASH_ENV=" + stubs, "PATH=" + s.world + "/empty", "REAL_PATH=" + os.Getenv("PATH"), "ROOT=" + s.root, "WORLD=" + s.world,
		"FLAVOR=" + s.flavor, "RELEASE=" + cluster.Release, "STOP=" + s.stop, "STOP_AT=" + strconv.Itoa(s.stopAt),
	}
	cmd.Stdout = &s.log
	cmd.Stderr = &s.log
	// The stubs kill their own process group to play a reboot.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	require.NoError(s.t, cmd.Start())
	_ = cmd.Wait() // The state says how it ended.
	return cmd.ProcessState
}

// runUnit does what systemd does with the join's unit, and returns how often the script ran.
func (s *server) runUnit() (attempts int) {
	unit := s.read(s.root + "/etc/systemd/system/cherry-join.service")
	setting := func(name string) string {
		match := regexp.MustCompile(`(?m)^` + name + `(.*)$`).FindStringSubmatch(unit)
		require.NotNil(s.t, match, name)
		return match[1]
	}
	require.Equal(s.t, "on-failure", setting("Restart="))
	finished := s.root + setting("ConditionPathExists=!")
	for !s.exists(finished) {
		attempts++
		require.LessOrEqual(s.t, attempts, 3, "the join does not recover:\n%s", &s.log)
		state := s.bash(setting("ExecStart="))
		if state.Success() {
			break
		}
		if !state.Exited() {
			s.restart(s.stop)
		}
	}
	return attempts
}

// restart boots the server again.
func (s *server) restart(how string) {
	if how == powerCut {
		s.loseUnsyncedData()
	}
	s.bash("-c", "flush; boot")
}

// loseUnsyncedData does what ext4 can do in a power cut: a new file keeps its name and loses its content.
func (s *server) loseUnsyncedData() {
	require.NoError(s.t, fs.WalkDir(os.DirFS(s.root), ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || s.read(s.root+"/"+path) == s.read(s.world+"/disk/"+path) {
			return err
		}
		return os.Truncate(s.root+"/"+path, 0)
	}))
}

// requireJoined also cuts the power once more, and requires the node to come back by itself.
func (s *server) requireJoined() {
	require.Contains(s.t, s.read(s.world+"/node"), ": 10.179.0.1\n", "the Node, with its private address:\n%s", &s.log)
	require.True(s.t, s.exists(s.world+"/post-join"), "postJoinCommands ran")
	for _, path := range []string{"cherry-autoscaler/kubeadm.yaml", "cherry-autoscaler/agent.yaml", "kubernetes/bootstrap-kubelet.conf"} {
		require.NoFileExists(s.t, s.root+"/etc/"+path, "it holds the token")
	}

	// A pod's image is pulled just before the cut.
	s.stopAt = 0
	s.bash("-c", `real rm -f "$ROOT/image" "$WORLD/disk/image"; pull_image`)
	require.NoError(s.t, os.Remove(s.world+"/node"))
	s.restart(powerCut)
	require.Zero(s.t, s.runUnit(), "the join runs again")
	require.FileExists(s.t, s.world+"/node", "the node comes back:\n%s", &s.log)
	if s.flavor == "kubeadm" {
		require.NotEmpty(s.t, s.read(s.root+"/image"), "the pulled image")
	}
}
