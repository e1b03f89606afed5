package bootstrap

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"text/template"
	"text/template/parse"

	"cherry-autoscaler/internal/pool"
)

// These limits stop a runaway template. They are far above what any real user data needs.
const (
	maxTemplate = 1 << 20
	maxRendered = 256 << 10
	// maxWork bounds both the text that functions build, and the template's size times its passes.
	maxWork = 4 << 20
	// maxPasses counts each turn of a loop and each call of a template.
	maxPasses = 10_000
)

var (
	errTemplateSize = fmt.Errorf("is larger than %d MiB", maxTemplate>>20)
	errRendered     = fmt.Errorf("renders more than %d KiB", maxRendered>>10)
	errBuilt        = fmt.Errorf("builds more than %d MiB of text", maxWork>>20)
	errPasses       = errors.New("loops too often, or calls itself")
)

// quoted matches the user's text in a template error, which may be a secret.
var quoted = regexp.MustCompile(`"(?:[^"\\]|\\.){16,}"`)

func execute[F Fields | hostnameFields](text string, fields F) (string, error) {
	if len(text) > maxTemplate {
		return "", errTemplateSize
	}
	var out limitedBuffer
	work := &budget{passes: min(maxPasses, maxWork/(len(text)+1)), bytes: maxWork}
	parsed, err := template.New("line").Funcs(work.functions()).Parse(text)
	if err == nil {
		err = work.countPasses(parsed).Execute(&out, fields)
	}
	if err == nil {
		return out.text.String(), nil
	}
	if limit := exceeded(err); limit != nil {
		return "", limit
	}
	message, _, _ := strings.Cut(err.Error(), " in type bootstrap.")
	return "", errors.New(quoted.ReplaceAllString(strings.Replace(message, `executing "line" `, "", 1), `"…"`))
}

// exceeded returns the limit that err is about, or nil.
func exceeded(err error) error {
	for _, limit := range []error{errTemplateSize, errRendered, errBuilt, errPasses} {
		if errors.Is(err, limit) {
			return limit
		}
	}
	return nil
}

// unknownName matches the errors for a name that is not ours. One of the groups is the name.
var unknownName = regexp.MustCompile(`function "(\w+)" not defined|can't evaluate field (\w+)$`)

// withEscapeHint helps with user data whose braces are meant for another program. It passes nil through.
func withEscapeHint(err error) error {
	if err == nil || exceeded(err) != nil {
		return err
	}
	var suggestion string
	if match := unknownName.FindStringSubmatch(err.Error()); match != nil {
		var names []string
		for field := range reflect.TypeFor[Fields]().Fields() {
			names = append(names, "."+field.Name)
		}
		suggestion = pool.Suggest("."+match[1]+match[2], names)
	}
	return fmt.Errorf(`%w%s; user data is a Go template, so to pass {{ on to Jinja or another program, write {{"{{"}}`, err, suggestion)
}

// budget is what one rendering has left. Go's templates cannot be interrupted, so they are made to count.
type budget struct {
	passes, bytes int
}

// passAction is {{pass}}, which starts the body of each loop and each template.
var passAction = template.Must(template.New("").Funcs(template.FuncMap{"pass": new(budget).pass}).Parse("{{pass}}")).Root.Nodes[0]

func (b *budget) pass() (string, error) {
	b.passes--
	if b.passes < 0 {
		return "", errPasses
	}
	return "", nil
}

func (b *budget) countPasses(parsed *template.Template) *template.Template {
	for _, t := range parsed.Templates() {
		insertPasses(t.Root, true)
	}
	return parsed.Funcs(template.FuncMap{"pass": b.pass})
}

func insertPasses(list *parse.ListNode, repeats bool) {
	if list == nil {
		return
	}
	for _, node := range list.Nodes {
		var branch parse.BranchNode
		switch typed := node.(type) {
		case *parse.IfNode:
			branch = typed.BranchNode
		case *parse.WithNode:
			branch = typed.BranchNode
		case *parse.RangeNode:
			branch = typed.BranchNode
		}
		insertPasses(branch.List, node.Type() == parse.NodeRange)
		insertPasses(branch.ElseList, false)
	}
	if repeats {
		list.Nodes = slices.Insert(list.Nodes, 0, passAction)
	}
}

// functions are ours, and those of Go's that make text. Each pays for what it makes.
func (b *budget) functions() template.FuncMap {
	variadic := func(build func(...any) string) func(...any) (string, error) {
		return func(args ...any) (string, error) {
			if len(args)*longest(args) > maxWork {
				return "", errBuilt
			}
			return b.pay(build(args...))
		}
	}
	return template.FuncMap{
		"quote": func(text string) (string, error) { return b.pay(shellQuote(text)) },
		"json": func(text string) (string, error) {
			data, _ := json.Marshal(text) // A string cannot fail to encode.
			return b.pay(string(data))
		},
		"printf": b.printf, "print": variadic(fmt.Sprint), "println": variadic(fmt.Sprintln),
		"html": variadic(template.HTMLEscaper), "js": variadic(template.JSEscaper), "urlquery": variadic(template.URLQueryEscaper),
	}
}

// wideVerb matches a verb whose width may be above 999.
var wideVerb = regexp.MustCompile(`%[^a-zA-Z%]*(\d{4}|\*)`)

func (b *budget) printf(format string, args ...any) (string, error) {
	const widest = 1e6 // The fmt package refuses more.
	if (strings.Count(format, "%")+len(args))*longest(args)+len(wideVerb.FindAllString(format, -1))*widest > 4*maxWork {
		return "", errBuilt
	}
	return b.pay(fmt.Sprintf(format, args...))
}

func longest(args []any) (size int) {
	for _, arg := range args {
		text, _ := arg.(string)
		size = max(size, len(text))
	}
	return size
}

func (b *budget) pay(text string) (string, error) {
	b.bytes -= len(text)
	if b.bytes < 0 {
		return "", errBuilt
	}
	return text, nil
}

type limitedBuffer struct {
	text bytes.Buffer
}

func (b *limitedBuffer) Write(data []byte) (int, error) {
	if b.text.Len()+len(data) > maxRendered {
		return 0, errRendered
	}
	return b.text.Write(data)
}
