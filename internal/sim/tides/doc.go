// Package tides measures the bill over time: what Bellows pays, evicts and keeps waiting while demand swings and rolls
// out. It holds only tests. docs/internals/bill.md has the method and the figures.
package tides
