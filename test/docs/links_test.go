package docs

import (
	"os"
	"path"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

var (
	link        = regexp.MustCompile(`\]\(([^)\s]+)\)`)
	heading     = regexp.MustCompile(`(?m)^#+ (.+)$`)
	punctuation = regexp.MustCompile(`[^\w -]`)
	// mention matches a path from the repository's root to a page, and not the end of a URL.
	mention = regexp.MustCompile(`(?:^|[\s"'(` + "`" + `]|\.\./)(docs/[\w/-]+\.md(?:#[\w-]+)?)`)
)

// links returns a page's links into the repository, as paths from its root.
func links(t *testing.T, page string) []string {
	t.Helper()
	var targets []string
	for _, match := range link.FindAllStringSubmatch(prose(t, page), -1) {
		switch target := match[1]; {
		case strings.HasPrefix(target, "#"):
			targets = append(targets, page+target)
		case !strings.Contains(target, "://"):
			targets = append(targets, path.Join(path.Dir(page), target))
		}
	}
	return targets
}

// anchors returns the names that GitHub gives to a page's headings.
func anchors(t *testing.T, page string) []string {
	t.Helper()
	var names []string
	for _, match := range heading.FindAllStringSubmatch(prose(t, page), -1) {
		words := punctuation.ReplaceAllString(strings.ToLower(match[1]), "")
		names = append(names, strings.ReplaceAll(words, " ", "-"))
	}
	return names
}

func checkTarget(t *testing.T, from, target string) {
	t.Helper()
	file, anchor, hasAnchor := strings.Cut(target, "#")
	_, err := os.Stat(root + file)
	if assert.NoError(t, err, "%s points to %s", from, target) && hasAnchor {
		assert.Contains(t, anchors(t, file), anchor, "%s points to %s", from, target)
	}
}

func TestLinksResolve(t *testing.T) {
	for _, page := range files(t, ".md") {
		for _, target := range links(t, page) {
			checkTarget(t, page, target)
		}
	}
}

func TestTheIndexHasEveryPage(t *testing.T) {
	const index = "docs/README.md"
	listed := links(t, index)
	for _, page := range files(t, ".md") {
		if inManual(page) && page != index {
			assert.Contains(t, listed, page)
		}
	}
}

func TestPagesThatTheCodeNamesExist(t *testing.T) {
	var found int
	for _, file := range files(t, ".go", ".yaml", ".tpl", ".txt", ".json", ".sh", "") {
		for _, match := range mention.FindAllStringSubmatch(read(t, file), -1) {
			checkTarget(t, file, match[1])
			found++
		}
	}
	assert.Positive(t, found)
}
