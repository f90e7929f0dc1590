package web

import "time"

// Run is what a simulation did from its start to its end, in the words of its text.
type Run struct {
	Title       string   `json:"title"`
	Description string   `json:"description"`
	Figures     []Figure `json:"figures"`
	Tables      []Table  `json:"tables"`
	Notes       []Note   `json:"notes"`
	NotModelled []string `json:"notModelled"`
}

// Figure is one total.
type Figure struct {
	Label string `json:"label"`
	Value string `json:"value"`
	Note  string `json:"note"`
	// Recorded is what the Value really was, in a backtest.
	Recorded string `json:"recorded,omitempty"`
}

// Table has its headings in the first row and the first column.
type Table struct {
	Title string     `json:"title"`
	Rows  [][]string `json:"rows"`
}

// Note is a scenario's remark on an event, which is listed among the decisions.
type Note struct {
	Time time.Time `json:"time"`
	Text string    `json:"text"`
}
