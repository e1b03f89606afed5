package simulator

import (
	"fmt"
	"time"

	"github.com/shopspring/decimal"
)

// Fate is what becomes of a new server.
type Fate int

// The fates.
const (
	Joins Fate = iota
	FailsToDeploy
	NeverJoins
	StaysPending
	JoinsNotReady
)

// Machine is a server.
type Machine struct {
	ID               int
	Hostname         string
	Plan             *Plan
	Region, Image    string
	Spot, Prepaid    bool
	Tags             map[string]string
	UserData         string
	SSHKeys          []int
	PartitionGB      int
	Fate             Fate
	Created, Booted  time.Time
	Deleted, Reclaim time.Time
	// Address numbers its IPs. A deleted server's goes to the next order.
	Address int
	// CutOff keeps its kubelet from reaching the API server. Its pods run on.
	CutOff bool
	// Hung silences its kubelet as CutOff does, but ends RebootTime after a reboot.
	Hung bool
	// Reboots counts the reboots that the API carried out.
	Reboots int
	// Kubelet, if set, is the version that its Node registers with, whatever the user data installs.
	Kubelet string
	// Shown is true once a reply has had its addresses.
	Shown bool

	rendered rendering
	// upAgain is when the reboot that is under way ends.
	upAgain time.Time
}

// RebootTime is how long a reboot takes. The real figure is unknown.
const RebootTime = 3 * time.Minute

// Silent reports whether the machine's kubelet cannot reach the API server.
func (m *Machine) Silent() bool {
	return m.CutOff || m.Hung
}

// Live reports whether the machine is running or on its way.
func (m *Machine) Live() bool {
	return m.Deleted.IsZero()
}

// PublicIP is the machine's primary address.
func (m *Machine) PublicIP() string {
	return fmt.Sprintf("198.18.%d.%d", m.Address/250, m.Address%250+1)
}

// PrivateIP is the machine's address on the project's network.
func (m *Machine) PrivateIP() string {
	return fmt.Sprintf("10.179.%d.%d", m.Address/250, m.Address%250+1)
}

// Price is the machine's hourly rate.
func (m *Machine) Price() decimal.Decimal {
	if m.Spot {
		return m.Plan.SpotHourly
	}
	return m.Plan.Hourly
}

// Hours counts the started hours.
func (m *Machine) Hours() int64 {
	end := m.Deleted
	if m.Live() {
		end = time.Now()
	}
	return int64(end.Sub(m.Created)/time.Hour) + 1
}
