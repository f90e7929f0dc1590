package rig

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"
)

// Browser is a tab of headless Chromium, driven over a pipe by the DevTools protocol. It resolves no host name.
// A script error, or a breach of the page's content policy, fails the test.
type Browser struct {
	t       testing.TB
	in, out *os.File
	replies *bufio.Reader
	session string
	calls   int
	loaded  bool
}

type params = map[string]any

// NewBrowser starts Chromium for the length of the test.
func NewBrowser(t testing.TB) *Browser {
	t.Helper()
	home, err := os.MkdirTemp(scratch, "chromium-") //nolint:usetesting // its helpers may still write here as the test ends
	b := &Browser{t: t}
	b.must(err)
	args := []string{
		"--headless", "--remote-debugging-pipe", "--user-data-dir=" + home, "--disable-gpu", "--disable-quic", "--no-first-run",
		"--disable-background-networking", "--disable-component-update", "--disable-sync", "--no-proxy-server",
		"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--hide-scrollbars", "about:blank",
	}
	if os.Geteuid() == 0 {
		args = append(args, "--no-sandbox")
	}
	process := exec.CommandContext(t.Context(), Program(t, "chromium"), args...)
	commands, in, err := os.Pipe()
	b.must(err)
	out, replies, err := os.Pipe()
	b.must(err)
	b.in, b.out, b.replies = in, out, bufio.NewReader(out)
	// Chromium ends, with all its processes, once the pipe closes.
	process.ExtraFiles, process.Cancel, process.WaitDelay = []*os.File{commands, replies}, in.Close, 10*time.Second
	b.must(process.Start())
	_, _ = commands.Close(), replies.Close()
	t.Cleanup(func() { _, _ = process.Wait(), out.Close() })

	var tab struct{ TargetID, SessionID string }
	b.call("Target.createTarget", params{"url": "about:blank"}, &tab)
	b.call("Target.attachToTarget", params{"targetId": tab.TargetID, "flatten": true}, &tab)
	b.session = tab.SessionID
	for _, domain := range []string{"Page", "Runtime", "Log"} {
		b.call(domain+".enable", params{}, nil)
	}
	b.Look(1280, 800, "light")
	return b
}

func (b *Browser) must(err error) {
	b.t.Helper()
	if err != nil {
		b.t.Fatalf("driving Chromium: %v", err)
	}
}

type devtoolsMessage struct {
	ID                    int
	Method                string
	Params, Result, Error json.RawMessage
}

func (b *Browser) receive() (m devtoolsMessage) {
	b.t.Helper()
	b.must(b.out.SetReadDeadline(time.Now().Add(2 * patience)))
	raw, err := b.replies.ReadBytes(0)
	b.must(err)
	b.must(json.Unmarshal(raw[:len(raw)-1], &m))
	b.loaded = b.loaded || m.Method == "Page.loadEventFired"
	if m.Error != nil || m.Method == "Runtime.exceptionThrown" || m.Method == "Log.entryAdded" && bytes.Contains(m.Params, []byte(`"level":"error"`)) {
		b.t.Fatalf("Chromium reports %s", raw)
	}
	return m
}

func (b *Browser) call(method string, p params, result any) {
	b.t.Helper()
	b.calls++
	request := params{"id": b.calls, "method": method, "params": p}
	if b.session != "" {
		request["sessionId"] = b.session
	}
	raw, err := json.Marshal(request)
	b.must(err)
	_, err = b.in.Write(append(raw, 0))
	b.must(err)
	m := b.receive()
	for m.ID != b.calls {
		m = b.receive()
	}
	if result != nil {
		b.must(json.Unmarshal(m.Result, result))
	}
}

// Open loads a page, and waits until no part of it says that it is busy.
func (b *Browser) Open(url string) {
	b.t.Helper()
	b.load("Page.navigate", params{"url": url})
}

// Reload loads the page again, at its present address.
func (b *Browser) Reload() {
	b.t.Helper()
	b.load("Page.reload", params{})
}

// Back goes to the page's previous address.
func (b *Browser) Back() {
	b.t.Helper()
	b.call("Runtime.evaluate", params{"awaitPromise": true, "expression": `new Promise(done => {
		addEventListener("popstate", () => done(), {once: true});
		history.back();
	})`}, nil)
}

func (b *Browser) load(method string, p params) {
	b.t.Helper()
	b.loaded = false
	b.call(method, p, nil)
	for !b.loaded {
		b.receive()
	}
	b.call("Runtime.evaluate", params{"awaitPromise": true, "expression": `(async () => {
		while (document.querySelector("[aria-busy]")) await new Promise(requestAnimationFrame);
	})()`}, nil)
}

// Look sets the window's size, and the colour scheme: light or dark.
func (b *Browser) Look(width, height int, scheme string) {
	b.t.Helper()
	b.call("Emulation.setDeviceMetricsOverride", params{"width": width, "height": height, "deviceScaleFactor": 1, "mobile": false}, nil)
	b.call("Emulation.setEmulatedMedia", params{"features": []params{{"name": "prefers-color-scheme", "value": scheme}}}, nil)
}

// Eval returns an expression's value as text.
func (b *Browser) Eval(expression string) string {
	b.t.Helper()
	var reply struct {
		Result           struct{ Value string }
		ExceptionDetails json.RawMessage
	}
	if b.call("Runtime.evaluate", params{"expression": "String(" + expression + ")"}, &reply); reply.ExceptionDetails != nil {
		b.t.Fatalf("%s: %s", expression, reply.ExceptionDetails)
	}
	return reply.Result.Value
}

// Press presses keys, named as in a KeyboardEvent.
func (b *Browser) Press(keys ...string) {
	b.t.Helper()
	for _, key := range keys {
		text, code := map[string]string{"Enter": "\r", "/": "/"}[key], map[string]int{"Enter": 13, "Tab": 9, "Escape": 27}[key]
		for _, kind := range []string{"keyDown", "keyUp"} {
			b.call("Input.dispatchKeyEvent", params{"type": kind, "key": key, "text": text, "windowsVirtualKeyCode": code}, nil)
		}
	}
}

// Click clicks some pixels to the right of an element's middle. Whatever covers that place gets the click.
func (b *Browser) Click(selector string, right float64) {
	b.t.Helper()
	var at struct{ X, Y, Width, Height float64 }
	b.Eval(fmt.Sprintf(`document.querySelector(%q).scrollIntoView({block: "nearest"})`, selector))
	b.must(json.Unmarshal([]byte(b.Eval(fmt.Sprintf("JSON.stringify(document.querySelector(%q).getBoundingClientRect())", selector))), &at))
	for _, kind := range []string{"mousePressed", "mouseReleased"} {
		b.call("Input.dispatchMouseEvent",
			params{"type": kind, "x": at.X + at.Width/2 + right, "y": at.Y + at.Height/2, "button": "left", "clickCount": 1}, nil)
	}
}

// Type enters text where the focus is.
func (b *Browser) Type(text string) {
	b.t.Helper()
	b.call("Input.insertText", params{"text": text}, nil)
}

// Screenshot saves NAME.png in the folder that BELLOWS_E2E_SCREENSHOTS names, if any.
func (b *Browser) Screenshot(name string) {
	b.t.Helper()
	if dir := os.Getenv("BELLOWS_E2E_SCREENSHOTS"); dir != "" {
		var shot struct{ Data []byte }
		b.call("Page.captureScreenshot", params{}, &shot)
		b.must(os.WriteFile(filepath.Join(dir, name+".png"), shot.Data, 0o644))
	}
}
