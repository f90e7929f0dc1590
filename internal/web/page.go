// Package web is the web page, as one self-contained file, and the read-only server for it and for bellows explain.
package web

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"encoding/json"
	"html/template"
	"io"
	"strings"

	"github.com/bellows-autoscaler/bellows/internal/report"
	"github.com/bellows-autoscaler/bellows/internal/report/explain"
	"github.com/bellows-autoscaler/bellows/internal/report/journal"
	"github.com/bellows-autoscaler/bellows/internal/text"
)

// Content is what a page shows. Without Samples it has no chart.
type Content struct {
	Title    string
	View     *report.View
	Warnings []string
	Journal  journal.Journal
	Samples  []report.Sample
	// Recorded is the fleet that really ran, at the times of the Samples.
	Recorded []report.Sample
	// Run is set for a simulation, whose View is only of its end.
	Run *Run
}

var (
	//go:embed page.html
	markup string
	//go:embed page.css
	rawStyle string
	//go:embed data.js
	dataScript string
	//go:embed view.js
	viewScript string
	//go:embed detail.js
	detailScript string
	//go:embed page.js
	pageScript string
	//go:embed chart.js
	chartScript string

	// A browser drops carriage returns before it hashes, and a checkout may have added them.
	style  = strings.ReplaceAll(rawStyle, "\r", "")
	script = strings.ReplaceAll(dataScript+viewScript+detailScript+chartScript+pageScript, "\r", "")

	layout = template.Must(template.New("page").Parse(markup))
	// policy lets the page run its own script and style, load nothing, and turn no string into markup.
	policy = "default-src 'none'; script-src " + digest(script) + "; style-src " + digest(style) +
		"; base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'"
)

func digest(source string) string {
	sum := sha256.Sum256([]byte(source))
	return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
}

// plainBytes is the most data that a page holds as it is. More is compressed, which takes the browser a moment.
const plainBytes = 1 << 20

// Page writes the page. The cluster's text reaches it only escaped, as JSON, which the script sets as text.
func Page(w io.Writer, c Content) error {
	data, err := json.Marshal(struct {
		*explain.Overview

		Run      *Run            `json:"run,omitempty"`
		Samples  []report.Sample `json:"samples"`
		Recorded []report.Sample `json:"recorded,omitempty"`
	}{explain.NewOverview(c.View, c.Journal, c.Warnings), c.Run, c.Samples, c.Recorded})
	if err != nil {
		return err
	}
	data, err = text.EscapeStrings(data)
	if err != nil {
		return err
	}
	var stored any = json.RawMessage(data)
	if len(data) > plainBytes {
		stored = compress(data) // which JSON writes as a string in base64
	}
	return layout.Execute(w, struct {
		Title, Policy string
		Style         template.CSS
		Script        template.JS
		Data          any
	}{text.Escape(c.Title), policy, template.CSS(style), template.JS(script), stored})
}

func compress(data []byte) []byte {
	var packed bytes.Buffer
	zip := gzip.NewWriter(&packed)
	_, _ = zip.Write(data) // a Buffer takes everything
	_ = zip.Close()
	return packed.Bytes()
}
