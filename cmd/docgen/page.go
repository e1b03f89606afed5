package main

import (
	"fmt"
	"strings"
)

// page builds Markdown.
type page struct {
	strings.Builder
}

func (p *page) table(heading string, columns ...string) {
	fmt.Fprintf(p, "\n%s\n\n", heading)
	p.row(columns...)
	fmt.Fprint(p, strings.Repeat("|---", len(columns))+"|\n")
}

func (p *page) row(cells ...string) {
	fmt.Fprintf(p, "| %s |\n", strings.ReplaceAll(strings.Join(cells, " | "), "\n", " "))
}

func code(text string) string {
	if text == "" {
		return ""
	}
	return "`" + text + "`"
}
