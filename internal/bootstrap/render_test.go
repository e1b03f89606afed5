package bootstrap_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"cherry-autoscaler/api/v1alpha1"
	"cherry-autoscaler/internal/bootstrap"
)

func TestRunawayTemplatesAreRefused(t *testing.T) {
	chain := `{{define "t0"}}{{end}}{{template "t60"}}`
	for i := range 60 {
		chain += fmt.Sprintf(`{{define "t%d"}}{{template "t%d"}}{{template "t%[2]d"}}{{end}}`, i+1, i)
	}
	const loops, builds = "loops too often", "builds more than 4 MiB"
	for _, tc := range []struct{ name, template, want string }{
		{"a silent loop", "{{range 1000000000000}}{{end}}", loops},
		{"nested loops", "{{range 999}}{{range 999}}{{range 999}}{{range 999}}{{continue}}{{end}}{{end}}{{end}}{{end}}", loops},
		{"a loop in a branch", "{{if false}}{{else}}{{with 1}}{{range 0}}{{else}}{{range 1000000000000}}{{end}}{{end}}{{end}}{{end}}", loops},
		{"recursion", `{{define "a"}}{{template "a"}}{{end}}{{template "a"}}`, loops},
		{"a chain that doubles", chain, loops},
		{"a variable that doubles", `{{$a := "x"}}{{range 64}}{{$a = print $a $a}}{{end}}`, builds},
		{"quotes that double", `{{$a := "'"}}{{range 64}}{{$a = quote $a}}{{end}}`, builds},
		{"escapes that double", `{{$a := "<"}}{{range 64}}{{$a = js $a}}{{end}}`, builds},
		{"wide verbs", `{{printf "` + strings.Repeat("%999999[1]d", 9000) + `" 1}}`, builds},
		{"a huge template", strings.Repeat("{{if 1}}", 200_000), "is larger than 1 MiB"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			_, err := bootstrap.Check("prod", newPool(t, v1alpha1.Bootstrap{UserData: tc.template}))
			assert.ErrorContains(t, err, tc.want)

			p := newPool(t, v1alpha1.Bootstrap{})
			p.HostnamePattern = tc.template
			assert.ErrorContains(t, bootstrap.CheckHostname("prod", p), tc.want)
		})
	}
}

func TestModestLoopsAndFunctionsWork(t *testing.T) {
	text := render(t, v1alpha1.Bootstrap{UserData: `{{define "disk"}}{{printf "nvme%*d " 2 .}}{{end}}{{range 3}}{{template "disk" .}}{{end}}{{urlquery "a b"}}`})
	assert.Equal(t, "nvme 0 nvme 1 nvme 2 a+b", text)
}

func TestAnotherLanguagesBracesGetAHint(t *testing.T) {
	const escape = `write {{"{{"}}`
	for template, want := range map[string]string{
		"## template: jinja\n{{ v1.local_hostname }}": escape,
		"{{ ds['meta_data'] }}":                       escape,
		"{{ 'a' ~ 'b' }}":                             escape,
		"docker inspect -f '{{.State.Pid}}'":          escape,
		"{{ .Clustername }}":                          `did you mean ".ClusterName"`,
		"{{ NodeGroup }}":                             `did you mean ".NodeGroup"`,
	} {
		_, err := bootstrap.Check("prod", newPool(t, v1alpha1.Bootstrap{UserData: template}))
		assert.ErrorContains(t, err, want, template)
	}
	assert.Equal(t, "{{ v1.local_hostname }}", render(t, v1alpha1.Bootstrap{UserData: `{{"{{"}} v1.local_hostname }}`}))
}
