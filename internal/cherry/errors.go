package cherry

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
)

var errNotSent = errors.New("not sent")

// Error is a reply with a status other than 2xx.
type Error struct {
	Status int
	// Message is the API's own text. It is empty for a proxy's error page.
	Message string
}

func (e *Error) Error() string {
	text := strings.TrimSpace(fmt.Sprintf("%d %s", e.Status, http.StatusText(e.Status)))
	if e.Status == http.StatusUnauthorized {
		text = "the API key was rejected: " + text
	}
	if e.Message != "" {
		text += ": " + e.Message
	}
	return text
}

// IsNotFound reports a 404, the only answer that means a thing is gone.
func IsNotFound(err error) bool {
	return statusOf(err) == http.StatusNotFound
}

// IsDenied reports a key that is wrong or lacks permission.
func IsDenied(err error) bool {
	status := statusOf(err)
	return status == http.StatusUnauthorized || status == http.StatusForbidden
}

// IsKeyRejected reports a key that is wrong, and not merely short of a permission.
func IsKeyRejected(err error) bool {
	return statusOf(err) == http.StatusUnauthorized
}

// IsRefused reports that the API understood a request and did not carry it out.
func IsRefused(err error) bool {
	status := statusOf(err)
	return status/100 == 4 && status != http.StatusRequestTimeout && status != http.StatusTooManyRequests
}

// IsThrottled reports a request that went over the rate limit.
func IsThrottled(err error) bool {
	return statusOf(err) == http.StatusTooManyRequests
}

// IsNotSent reports that a request never left this process.
func IsNotSent(err error) bool {
	return errors.Is(err, errNotSent)
}

// IsTransient reports a failure that may pass if the request is sent again.
func IsTransient(err error) bool {
	return !IsRefused(err) && statusOf(err)/100 != 3
}

// NotSent marks an error that came before a request could leave.
func NotSent(cause error) error {
	return fmt.Errorf("%w: %w", errNotSent, cause)
}

func statusOf(err error) int {
	if e, ok := errors.AsType[*Error](err); ok {
		return e.Status
	}
	return 0
}
