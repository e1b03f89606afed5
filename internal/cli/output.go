package cli

import (
	"bufio"
	"context"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
)

// The values of --output.
const (
	formatTable = "table"
	formatJSON  = "json"
	formatCSV   = "csv"
)

// report is a command's result, which can be shown as text or encoded.
type report interface {
	print(w io.Writer)
}

// csvReport is the result of a command that sets acceptsCSV. Its first record is the header.
type csvReport interface {
	records() [][]string
}

// formats lists what --output may be, for messages.
func (s *session) formats() string {
	if s.acceptsCSV {
		return "table, json or csv"
	}
	return "table or json"
}

func (s *session) checkFormat() error {
	if s.format == formatTable || s.format == formatJSON || (s.format == formatCSV && s.acceptsCSV) {
		return nil
	}
	return fmt.Errorf("--output: %q must be %s", s.format, s.formats())
}

func (s *session) show(r report) error {
	if rows, ok := r.(csvReport); ok && s.format == formatCSV {
		return csv.NewWriter(s.out).WriteAll(rows.records())
	}
	if s.format == formatJSON {
		encoder := json.NewEncoder(s.out)
		encoder.SetIndent("", "  ")
		encoder.SetEscapeHTML(false)
		return encoder.Encode(r)
	}
	var text strings.Builder
	r.print(&text)
	_, err := io.WriteString(s.out, text.String())
	return err
}

// table prints aligned columns. Cells may come from the API, so control characters are dropped.
func table(w io.Writer, header string, rows [][]string) {
	aligned := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(aligned, strings.ReplaceAll(header, " ", "\t"))
	for _, row := range rows {
		for i, cell := range row {
			row[i] = strings.Map(printable, cell)
			if cell == "" && i < len(row)-1 {
				row[i] = "-"
			}
		}
		fmt.Fprintln(aligned, strings.Join(row, "\t"))
	}
	_ = aligned.Flush() // The writer's own errors are the caller's to see.
}

func printable(r rune) rune {
	if r < ' ' || r == 0x7f {
		return ' '
	}
	return r
}

// confirm asks a question, and reports whether the answer is yes.
func (s *session) confirm(ctx context.Context, question string) bool {
	fmt.Fprint(s.log, question, " Type yes: ")
	answers := make(chan string, 1)
	go func() {
		answer, _ := bufio.NewReader(s.in).ReadString('\n') // No input is no consent.
		answers <- strings.ToLower(strings.TrimSpace(answer))
	}()
	select {
	case answer := <-answers:
		if answer == "yes" || answer == "y" {
			return true
		}
	case <-ctx.Done():
	}
	fmt.Fprintln(s.log)
	return false
}
