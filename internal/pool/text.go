package pool

import (
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/agnivade/levenshtein"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxFile is four times what a ConfigMap or Secret can hold.
const maxFile = 4 << 20

// ReadFile reads a text file as editors save it: with or without a BOM, with any line ends.
func ReadFile(path string) (string, error) {
	file, err := os.Open(path) //nolint:gosec // The operator names the file.
	if err != nil {
		return "", err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxFile+1))
	if len(data) > maxFile {
		err = fmt.Errorf("%s is larger than %d MiB", path, maxFile>>20)
	}
	return Text(data), err
}

// Text decodes bytes as ReadFile does.
func Text(data []byte) string {
	decoded, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), data) // Bad bytes are replaced, not refused.
	return strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(decoded))
}

// Suggest returns a hint that names the candidate nearest to a mistyped word, or "" if none is near.
func Suggest(word string, candidates []string) string {
	return hint(nearest(word, candidates))
}

func hint(meant string) string {
	if meant == "" {
		return ""
	}
	return fmt.Sprintf(" (did you mean %q?)", meant)
}

func nearest(word string, candidates []string) string {
	best := ""
	limit := len(word)/2 + 1
	for _, candidate := range candidates {
		if len(word)-len(candidate) >= limit {
			continue // It is too far by its length alone, and a huge word would be slow to compare.
		}
		if d := levenshtein.ComputeDistance(strings.ToLower(word), strings.ToLower(candidate)); d < limit {
			best = candidate
			limit = d
		}
	}
	return best
}
