package summary

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/bellows-autoscaler/bellows/internal/sim"
)

const (
	chartColumns = 72
	chartRows    = 12
	chartGutter  = width - chartColumns - 1
)

// column is the mean of the samples in one stretch of time.
type column struct {
	demand, capacity float64
	waited           bool
}

// columns charts CPU, unless memory is what fills the nodes.
func (r run) columns() (unit string, columns []column) {
	var cpu, memory float64
	for _, s := range r.Samples {
		if s.CapacityCPU > 0 {
			cpu += s.DemandCPU / s.CapacityCPU
			memory += float64(s.DemandMemory) / float64(s.CapacityMemory)
		}
	}
	unit = "CPU CORES"
	read := func(s sim.Sample) (float64, float64) { return s.DemandCPU, s.CapacityCPU }
	if memory > cpu {
		unit = "MEMORY, GiB"
		read = func(s sim.Sample) (float64, float64) {
			return float64(s.DemandMemory) / (1 << 30), float64(s.CapacityMemory) / (1 << 30)
		}
	}
	for stretch := range slices.Chunk(r.Samples, sim.SampleCount/chartColumns) {
		var c column
		for _, s := range stretch {
			demand, capacity := read(s)
			c.demand += demand / float64(len(stretch))
			c.capacity += capacity / float64(len(stretch))
			c.waited = c.waited || s.Pending > 0
		}
		columns = append(columns, c)
	}
	return unit, columns
}

func (r run) writeChart(p *page) {
	unit, columns := r.columns()
	var top float64
	for _, c := range columns {
		top = max(top, c.demand, c.capacity)
	}
	if top == 0 {
		return
	}
	step := roundStep(top / chartRows)
	p.printf("\n%s   █ requested   ░ spare   ▒ short   ^ pods waiting\n", unit)
	for row := int(math.Round(top / step)); row > 0; row-- {
		label := ""
		if row%2 == 0 {
			label = fmt.Sprintf("%.6g", float64(row)*step)
		}
		var cells strings.Builder
		for _, c := range columns {
			cells.WriteString(c.cell((float64(row) - 0.5) * step))
		}
		p.printf("%*s │%s\n", chartGutter-2, label, strings.TrimRight(cells.String(), " "))
	}
	axis := []rune(strings.Repeat("─", chartColumns))
	for i, c := range columns {
		if c.waited {
			axis[i] = '^'
		}
	}
	p.printf("%*d └%s\n", chartGutter-2, 0, string(axis))
	p.printf("%s\n", r.timeLabels())
}

var ticks = []time.Duration{
	time.Second, 10 * time.Second, time.Minute, 2 * time.Minute, 5 * time.Minute, 10 * time.Minute, 30 * time.Minute,
	time.Hour, 2 * time.Hour, 4 * time.Hour, 12 * time.Hour, day, 2 * day, 7 * day,
}

// timeLabels marks the finest round times that leave each label room.
func (r run) timeLabels() string {
	length := r.End.Sub(r.Start)
	tick := ticks[slices.IndexFunc(ticks, func(t time.Duration) bool { return 7*t >= length })]
	var labels string
	for at := time.Duration(0); at < length; at += tick {
		stamp := r.stamp(r.Start.Add(at))
		column := chartGutter + int(at*chartColumns/length)
		if column+len(stamp) <= width {
			labels = fmt.Sprintf("%-*s%s", column, labels, stamp)
		}
	}
	return labels
}

func (c column) cell(level float64) string {
	switch {
	case c.demand >= level && c.capacity >= level:
		return "█"
	case c.demand >= level:
		return "▒"
	case c.capacity >= level:
		return "░"
	}
	return " "
}

// roundStep returns the least round number that is at least x.
func roundStep(x float64) float64 {
	power := math.Pow(10, math.Floor(math.Log10(x)))
	for _, m := range []float64{1, 1.5, 2, 2.5, 3, 4, 5, 6, 8} {
		if m*power >= x*(1-1e-9) {
			return m * power
		}
	}
	return 10 * power
}
