package summary

import (
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/bellows-autoscaler/bellows/internal/sim/backtest"
	"github.com/bellows-autoscaler/bellows/internal/text"
)

// longestHeading is the most of a column's flags that stands above it. Longer ones get a number and a legend.
const longestHeading = 16

// WriteComparison writes the first trial as Write does, and then all columns side by side. Of a recording it writes
// only those, and what could not be modelled.
func WriteComparison(w io.Writer, c *backtest.Comparison) error {
	var p page
	if c.Recorded != nil {
		p.wrap("", c.Scenario+": "+c.Description)
	} else if err := Write(w, c.Result); err != nil || c.Columns == nil {
		return err
	}
	writeColumns(&p, c)
	if c.Recorded != nil {
		run{c.Result}.writeVerdicts(&p, "STILL PENDING UNDER BELLOWS", "pod", c.Pending)
		p.printf("\nNOT MODELLED\n")
		for _, caveat := range c.NotModelled {
			p.wrap("  - ", caveat)
		}
		p.printf("\n-o html draws both fleets over the demand, and -o json lists every decision.\n")
	}
	_, err := io.WriteString(w, p.String())
	return err
}

func writeColumns(p *page, c *backtest.Comparison) {
	p.printf("\n")
	table := tabwriter.NewWriter(p, 0, 0, 2, ' ', 0)
	rows, legend := ComparisonRows(c, longestHeading)
	for _, row := range rows {
		fmt.Fprintln(table, strings.Join(row, "\t"))
	}
	_ = table.Flush() // a page cannot fail
	for i, flags := range legend {
		p.wrap(fmt.Sprintf("(%d) ", i+1), flags)
	}
}

// ComparisonRows is the table of a Comparison that has columns. Flags that are longer than a heading may be go into the
// legend.
func ComparisonRows(c *backtest.Comparison, longest int) (rows [][]string, legend []string) {
	row := func(title string, cell func(backtest.Column) string) {
		cells := []string{title}
		for _, column := range c.Columns {
			cells = append(cells, cell(column))
		}
		rows = append(rows, cells)
	}
	row("", func(column backtest.Column) string {
		switch {
		case column.Recorded:
			return "recorded"
		case column.Flags == "":
			return text.Either(c.Recorded != nil, "Bellows", "as above")
		case len(column.Flags) <= longest:
			return text.Escape(column.Flags)
		}
		legend = append(legend, column.Flags)
		return fmt.Sprintf("(%d)", len(legend))
	})
	first := c.Columns[0]
	row(text.Either(c.Totals.CostEstimated, "Cost, estimated", "Cost"), func(column backtest.Column) string {
		if column == first || first.Cost == 0 || c.Incomparable {
			return fmt.Sprintf("%.2f", column.Cost)
		}
		percent := math.Round(100 * (column.Cost/first.Cost - 1))
		if percent == 0 {
			return fmt.Sprintf("%.2f (0%%)", column.Cost)
		}
		return fmt.Sprintf("%.2f (%+.0f%%)", column.Cost, percent)
	})
	count := func(title string, of func(backtest.Column) int) {
		row(title, func(column backtest.Column) string { return strconv.Itoa(of(column)) })
	}
	span := func(title string, of func(backtest.Column) float64) {
		row(title, func(column backtest.Column) string {
			return text.Duration(time.Duration(of(column) * float64(time.Second)))
		})
	}
	count("Nodes added", func(c backtest.Column) int { return c.NodesAdded })
	count("Pods that waited", func(c backtest.Column) int { return c.Waited })
	span("  in all", func(c backtest.Column) float64 { return c.WaitSeconds })
	span("  median", func(c backtest.Column) float64 { return c.MedianWaitSeconds })
	span("  longest", func(c backtest.Column) float64 { return c.LongestWaitSeconds })
	count("  still pending", func(c backtest.Column) int { return c.Pending })
	count("Evictions", func(c backtest.Column) int { return c.Evictions })
	count("  of lone replicas", func(c backtest.Column) int { return c.LoneReplicas })
	span("Job time lost", func(c backtest.Column) float64 { return c.LostJobSeconds })
	return rows, legend
}
