package app

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"path"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
	"sigs.k8s.io/cluster-autoscaler/pkg/config"
)

const (
	// accessReviews is the one path that a dry run posts to. A review stores nothing.
	accessReviews = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews"
	successStatus = `{"kind":"Status","apiVersion":"v1","status":"Success"}`
	// dryRunScheme marks addresses that are served inside this process.
	dryRunScheme = "dry-run"
)

// disableWrites turns off what exists only to write, or needs the server's answer to a write.
func (o *Options) disableWrites() {
	o.Leader.LeaderElect = false
	o.Core.WriteStatusConfigMap = false
	o.Core.MaxBulkSoftTaintCount = 0
	o.Core.CapacityBufferPodDryRunEnabled = false
}

// readOnlyTransport sends reads, and answers every write itself. It answers with success, since callers log and retry a refusal.
type readOnlyTransport struct {
	next http.RoundTripper
}

func readOnly(next http.RoundTripper) http.RoundTripper {
	return readOnlyTransport{next}
}

func (t readOnlyTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	// A proxy such as Rancher's puts a prefix before the path.
	isReview := req.Method == http.MethodPost && strings.HasSuffix(req.URL.Path, accessReviews)
	if req.Method == http.MethodGet || req.Method == http.MethodHead || isReview {
		return t.next.RoundTrip(req)
	}
	var sent []byte
	if req.Body != nil {
		defer req.Body.Close()
		var err error
		if sent, err = io.ReadAll(req.Body); err != nil {
			return nil, err
		}
	}
	klog.FromContext(req.Context()).V(4).Info("Dry run: a write was not sent", "method", req.Method, "path", req.URL.Path)
	body, contentType := []byte(successStatus), runtime.ContentTypeJSON
	if len(sent) > 0 && (req.Method == http.MethodPost || req.Method == http.MethodPut) {
		// The object comes back as it was sent, in JSON or in protobuf.
		body, contentType = sent, req.Header.Get("Content-Type")
	}
	return &http.Response{
		Status: "200 OK", StatusCode: http.StatusOK, Request: req, Header: http.Header{"Content-Type": {contentType}},
		Body: io.NopCloser(bytes.NewReader(body)), ContentLength: int64(len(body)),
	}, nil
}

// shareTransport makes the clients that the core builds for itself send through cfg's transport.
// The core takes nothing but an address for those of buffers and ProvisioningRequests. A client with no TLS settings
// uses Go's default transport, so the address gets a scheme which that transport hands to us. It works once in a process.
func shareTransport(cfg *rest.Config, opts *config.KubeClientOptions) error {
	server, _, err := rest.DefaultServerUrlFor(cfg)
	if err != nil {
		return err
	}
	next, err := rest.TransportFor(cfg)
	if err != nil {
		return err
	}
	standard, ok := http.DefaultTransport.(*http.Transport)
	if !ok {
		return fmt.Errorf("--dry-run: the default HTTP transport is a %T, which cannot be made read-only", http.DefaultTransport)
	}
	standard.RegisterProtocol(dryRunScheme, forwarder{server, next})
	opts.KubeConfigPath = ""
	opts.Master = dryRunScheme + "://kubernetes?inClusterConfig=false&useServiceAccount=false"
	return nil
}

// forwarder sends each request to one server.
type forwarder struct {
	server *url.URL
	next   http.RoundTripper
}

func (f forwarder) RoundTrip(req *http.Request) (*http.Response, error) {
	req = req.Clone(req.Context())
	req.Host = ""
	req.URL.Scheme, req.URL.Host, req.URL.Path = f.server.Scheme, f.server.Host, path.Join("/", f.server.Path, req.URL.Path)
	return f.next.RoundTrip(req)
}
