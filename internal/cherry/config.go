package cherry

import (
	"cmp"
	"errors"
	"net"
	"net/http"
	"net/url"
	"strings"
)

// DefaultURL is the live API.
const DefaultURL = "https://api.cherryservers.com/v1/"

// DefaultRate leaves 50 ms of slack in each second for network jitter, under the API's limit of 4.
const DefaultRate = 3.8

// Config sets up a client. Key and URL are required.
type Config struct {
	// Key is asked before each request, so that a rotated key takes effect at once.
	Key func() string
	// URL comes from ParseURL.
	URL       *url.URL
	UserAgent string
	// Rate is in requests a second.
	Rate      float64
	Transport http.RoundTripper
	// ReadOnly refuses every request but GET. IsNotSent holds for the error.
	ReadOnly bool
}

// ParseURL checks the API's address. No text means DefaultURL.
func ParseURL(raw string) (*url.URL, error) {
	base, err := url.Parse(cmp.Or(raw, DefaultURL))
	switch {
	case err != nil || base.Host == "" || base.User != nil || base.RawQuery != "":
		return nil, errors.New("must be a plain URL such as " + DefaultURL)
	case !strings.HasSuffix(strings.TrimSuffix(base.Path, "/"), "/v1"):
		return nil, errors.New("must end in /v1/")
	}
	loopback := base.Hostname() == "localhost" || net.ParseIP(base.Hostname()).IsLoopback()
	if base.Scheme != "https" && (base.Scheme != "http" || !loopback) {
		return nil, errors.New("must use https; plain http would expose the key and is for loopback only")
	}
	return base, nil
}
