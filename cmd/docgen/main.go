// Command docgen writes the parts of the docs and of the chart that follow from the source.
// Run it from the repository's root, as `make generate` does.
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
)

func main() {
	core := flag.String("core", "", "The folder of the autoscaler core's module.")
	flag.Parse()
	if err := errors.Join(writeReference(), writePermissions(), writeCoreCRDs(*core)); err != nil {
		fmt.Fprintln(os.Stderr, "Error:", err)
		os.Exit(1)
	}
}

func write(path, text string) error {
	return os.WriteFile(path, []byte(text), 0o644) //nolint:gosec // A file of the repository.
}
