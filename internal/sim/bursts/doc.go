// Package bursts measures what a burst of pods costs, and how many of them wait for a second boot. It holds only tests.
// docs/internals/steering.md has the method and the figures.
package bursts
