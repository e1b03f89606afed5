package settings

import (
	"errors"
	"fmt"

	"cherry-autoscaler/api/v1alpha1"
	"cherry-autoscaler/internal/pool"
)

// loadDryRunPools refuses what an API server would. Mistakes that only the cluster or the catalogue can show are logged later.
func (s *Settings) loadDryRunPools(path string) error {
	switch {
	case path == "":
		return nil
	case !s.DryRun:
		return errors.New("needs --dry-run; to buy for these pools, apply the file to the cluster")
	}
	text, err := pool.ReadFile(path)
	if err != nil {
		return err
	}
	objects, err := pool.ParseObjects(text)
	if err != nil {
		return err
	}
	s.DryRunPools = map[string]*v1alpha1.CherryNodePool{}
	var errs []error
	for i := range objects {
		obj := &objects[i]
		_, err := pool.FromObject(obj)
		if s.DryRunPools[obj.Name] != nil {
			err = errors.New("is given twice")
		}
		errs = append(errs, pool.Within(fmt.Sprintf("pool %q", obj.Name), err))
		s.DryRunPools[obj.Name] = obj
	}
	return errors.Join(errs...)
}
