package settings

import (
	"cmp"
	"errors"
	"regexp"
	"strings"
	"sync/atomic"

	"cherry-autoscaler/internal/pool"
)

var printable = regexp.MustCompile(`^[!-~]+$`)

// readKey returns a source of the API key. A file wins over the variables, and is read for each request.
func readKey(env func(string) string) (func() string, error) {
	path := env("CHERRY_API_KEY_FILE")
	if path == "" {
		key := cmp.Or(env("CHERRY_API_KEY"), env("CHERRY_AUTH_TOKEN"))
		if key == "" {
			return nil, errors.New("CHERRY_API_KEY: is not set, nor is CHERRY_AUTH_TOKEN or CHERRY_API_KEY_FILE")
		}
		return func() string { return key }, pool.Within("CHERRY_API_KEY or CHERRY_AUTH_TOKEN", checkKey(key))
	}

	var last atomic.Pointer[string]
	reload := func() error {
		text, err := pool.ReadFile(path)
		if err != nil {
			return err
		}
		key := strings.TrimSpace(text)
		if err := checkKey(key); err != nil {
			return err
		}
		last.Store(&key)
		return nil
	}
	current := func() string {
		_ = reload() // A file caught in the middle of a rotation leaves the last good key in use.
		return *last.Load()
	}
	return current, pool.Within("CHERRY_API_KEY_FILE", reload())
}

func checkKey(key string) error {
	if !printable.MatchString(key) {
		return errors.New("must hold the key alone, on one line with no spaces")
	}
	return nil
}
