package sandbox

import (
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"cherry-autoscaler/internal/simulator"
)

// Fault is a mishap that a person can cause in the playground, and undo.
type Fault struct {
	// Does and Undoes say what each of the two commands does.
	Name, Does, Undoes string
	// cause returns what to expect. Only a fault of one server is given a node's name, which may be empty.
	cause       func(f *faults, s *simulator.State, node string) (string, error)
	undo        func(f *faults, s *simulator.State)
	ofOneServer bool
}

// Faults lists them all.
var Faults = []Fault{
	{"stock-out", "every plan is sold out", "the stock is back", (*faults).sellOut, (*faults).restock, false},
	{"spot-reclaim", "Cherry takes a spot server back", "spot servers that were taken are on sale again", (*faults).reclaim, (*faults).resellSpot, true},
	{"failed-join", "new servers never join", "new servers join again", (*faults).breakJoins, (*faults).mendJoins, false},
	{"dead-node", "a node falls silent", "silent nodes come back", (*faults).hang, (*faults).wake, true},
}

// faults remembers what is needed to undo them. The cloud's lock guards it.
type faults struct {
	// soldOut holds the plans as they were before a stock-out.
	soldOut   map[*simulator.Plan]simulator.Plan
	reclaimed []*simulator.Machine
}

// FaultHandler serves POST /fault/NAME?node=NODE and POST /undo/NAME. Each reply is a sentence for a person.
func FaultHandler(cloud *simulator.Cloud) http.Handler {
	f := &faults{soldOut: map[*simulator.Plan]simulator.Plan{}}
	mux := http.NewServeMux()
	mux.HandleFunc("POST /{verb}/{name}", func(w http.ResponseWriter, req *http.Request) {
		var reply string
		var err error
		cloud.With(func(s *simulator.State) {
			reply, err = f.run(s, req.PathValue("verb"), req.PathValue("name"), req.URL.Query().Get("node"))
		})
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		w.Header().Set("Content-Type", "text/plain")
		fmt.Fprintln(w, reply)
	})
	return mux
}

func (f *faults) run(s *simulator.State, verb, name, node string) (string, error) {
	var names []string
	for _, fault := range Faults {
		names = append(names, fault.Name)
	}
	i := slices.Index(names, name)
	switch {
	case verb != "fault" && verb != "undo":
		return "", fmt.Errorf("%q must be fault or undo", verb)
	case i < 0:
		return "", fmt.Errorf("%q must be one of %s", name, strings.Join(names, ", "))
	case node != "" && (verb == "undo" || !Faults[i].ofOneServer):
		return "", fmt.Errorf("%s %s takes no node", verb, name)
	case verb == "undo":
		Faults[i].undo(f, s)
		return "Undone: " + Faults[i].Undoes + ".", nil
	}
	return Faults[i].cause(f, s, node)
}

func (f *faults) sellOut(s *simulator.State, _ string) (string, error) {
	for _, plan := range s.Plans {
		if _, done := f.soldOut[plan]; done {
			continue
		}
		f.soldOut[plan] = *plan
		plan.Stock, plan.SpotStock, plan.Frozen = emptied(plan.Stock), emptied(plan.SpotStock), true
	}
	return "Every plan is sold out. Scale a workload up, and the pool shows OutOfStock.", nil
}

func emptied(stock map[string]int) map[string]int {
	stock = maps.Clone(stock)
	for region := range stock {
		stock[region] = 0
	}
	return stock
}

func (f *faults) restock(*simulator.State) {
	for plan, before := range f.soldOut {
		*plan = before
	}
	clear(f.soldOut)
}

func (f *faults) reclaim(s *simulator.State, node string) (string, error) {
	m, err := pick(s, node, "spot server", func(m *simulator.Machine) bool { return m.Spot && m.Reclaim.IsZero() })
	if err != nil {
		return "", err
	}
	s.TakeBack(m)
	f.reclaimed = append(f.reclaimed, m)
	return "Cherry takes " + m.Hostname + " back in 2 minutes. The autoscaler sees the notice within 20 seconds, and drains the node.", nil
}

func (f *faults) resellSpot(*simulator.State) {
	for _, m := range f.reclaimed {
		stock := m.Plan.SpotStock
		if before, soldOut := f.soldOut[m.Plan]; soldOut {
			stock = before.SpotStock
		}
		stock[m.Region]++
	}
	f.reclaimed = nil
}

func (*faults) breakJoins(s *simulator.State, _ string) (string, error) {
	s.Fate = func(*simulator.Machine) simulator.Fate { return simulator.NeverJoins }
	return "New servers will never join. Scale a workload up, and each is given back at its deadline.", nil
}

func (*faults) mendJoins(s *simulator.State) {
	s.Fate = nil
}

func (*faults) hang(s *simulator.State, node string) (string, error) {
	m, err := pick(s, node, "working server", func(m *simulator.Machine) bool { return m.Fate == simulator.Joins && !m.Silent() })
	if err != nil {
		return "", err
	}
	m.Hung = true
	return m.Hostname + " has fallen silent. It is NotReady within a minute. Five minutes later its pods move, and a server is bought if they need one.", nil
}

func (*faults) wake(s *simulator.State) {
	for _, m := range s.Live() {
		m.Hung = false
	}
}

// pick returns the server of a node, or the oldest that fits where no node is named.
func pick(s *simulator.State, node, kind string, fits func(*simulator.Machine) bool) (*simulator.Machine, error) {
	for _, m := range s.Live() {
		if fits(m) && (node == "" || node == m.Hostname) {
			return m, nil
		}
	}
	if node != "" {
		return nil, fmt.Errorf("no %s has the node %q; `kubectl get cherryservers` lists them", kind, node)
	}
	return nil, errors.New("there is no " + kind + "; scale a workload up first")
}
