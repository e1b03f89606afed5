package fleet

import (
	"context"
	"fmt"

	"k8s.io/klog/v2"

	"cherry-autoscaler/internal/cherry"
	"cherry-autoscaler/internal/fleet/internal/rest"
)

// API is the connection to Cherry. Other packages can only read through it: Go lets
// nothing outside this folder import the client that orders and deletes.
type API struct {
	cherry.Reader
	client *rest.Client
}

// readOnly hides the client's other methods, even from a type assertion.
type readOnly struct {
	cherry.Reader
}

// NewAPI sends no request.
func NewAPI(cfg cherry.Config) *API {
	client := rest.New(cfg)
	return &API{Reader: readOnly{client}, client: client}
}

// CheckAccess fails if the API rejects the key or the project. An outage is no failure: the manager waits one out.
func (a *API) CheckAccess(ctx context.Context, project int) error {
	err := a.CheckProject(ctx, project)
	if cherry.IsRefused(err) {
		return ExplainAccess(err, project)
	}
	if err != nil {
		klog.FromContext(ctx).Error(err, "The Cherry API is not answering; nothing is bought or deleted until it does")
	}
	return nil
}

// ExplainAccess adds what to do to an error from a call on the project.
func ExplainAccess(err error, project int) error {
	switch {
	case cherry.IsDenied(err):
		return fmt.Errorf("%w; check that the API key is current and belongs to the team of project %d", err, project)
	case cherry.IsNotFound(err):
		return fmt.Errorf("%w; check CHERRY_PROJECT_ID or project-id", err)
	}
	return err
}
