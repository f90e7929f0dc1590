// Package release tests what users install, short of a cluster: the chart as helm renders it, and the examples.
package release

const chart = "../../charts/bellows"
