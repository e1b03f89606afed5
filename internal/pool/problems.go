package pool

import (
	"errors"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"
)

// Problems returns one message for each error that has been joined into err.
func Problems(err error) []string {
	var messages []string
	for _, problem := range Split(err) {
		messages = append(messages, problem.Error())
	}
	return messages
}

// Within puts a place, such as a file or a flag, in front of each error that has been joined into err. It passes nil through.
func Within(place string, err error) error {
	return errors.Join(prefixEach(place+": ", Split(err))...)
}

// Split undoes errors.Join, at any depth. A prefix that wraps several joined errors is repeated on each of them.
func Split(err error) []error {
	if err == nil {
		return nil
	}
	if joined, ok := joinedErrors(err); ok {
		var problems []error
		for _, part := range joined {
			problems = append(problems, Split(part)...)
		}
		return problems
	}
	cause := errors.Unwrap(err)
	if problems := Split(cause); len(problems) > 1 {
		if prefix, ok := strings.CutSuffix(err.Error(), cause.Error()); ok {
			return prefixEach(prefix, problems)
		}
	}
	return []error{err}
}

// joinedErrors returns the parts of an errors.Join. An fmt.Errorf with several %w verbs
// unwraps in the same way, but is one message about one problem, so it is not taken apart.
func joinedErrors(err error) ([]error, bool) {
	multiple, ok := err.(interface{ Unwrap() []error })
	if !ok {
		return nil, false
	}
	parts := multiple.Unwrap()
	rejoined := errors.Join(parts...)
	return parts, rejoined != nil && rejoined.Error() == err.Error()
}

func prefixEach(prefix string, problems []error) []error {
	var prefixed []error
	for _, problem := range problems {
		prefixed = append(prefixed, fmt.Errorf("%s%w", prefix, problem))
	}
	return prefixed
}

// fieldError prints a field.Error as "path: what is wrong". It leaves out the value, which may be user data.
type fieldError struct {
	cause *field.Error
}

func (e fieldError) Unwrap() error { return e.cause }

func (e fieldError) Error() string {
	detail := e.cause.Detail
	if detail == "" {
		detail = e.cause.Type.String()
	}
	if hasNoPath(e.cause) {
		return detail
	}
	return e.cause.Field + ": " + detail
}

// hasNoPath reports an error about the object as a whole.
func hasNoPath(err *field.Error) bool {
	var root *field.Path
	return err.Field == root.String()
}

// joinFields turns a list into joined errors, which is nil for an empty list.
func joinFields(list field.ErrorList) error {
	var errs []error
	for _, err := range list {
		errs = append(errs, fieldError{err})
	}
	return errors.Join(errs...)
}

// mistakes gathers problems that are not about an object's field, so that all of them are reported at once.
type mistakes []error

// check records a message unless ok is true.
func (m *mistakes) check(ok bool, place, message string) {
	if !ok {
		m.add(place, errors.New(message))
	}
}

// add records an error unless it is nil.
func (m *mistakes) add(place string, err error) {
	*m = append(*m, Within(place, err))
}
