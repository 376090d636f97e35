package testtool

import (
	"bufio"
	"encoding/json"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"
)

// browserPatience is how long a browser may stay silent before its test fails.
const browserPatience = 2 * time.Minute

// Browser is a headless Chromium with one tab. It is driven by the DevTools
// protocol over a pair of pipes, and so opens no port.
type Browser struct {
	commands *os.File
	replies  *os.File
	reader   *bufio.Reader
	session  string
	lastID   int
	loaded   bool // a page has loaded since this was last cleared
}

// StartBrowser starts a browser that lasts as long as the test.
func StartBrowser(t testing.TB) *Browser {
	t.Helper()
	cmd := exec.Command(Find(t, "chromium"), "--headless", "--disable-gpu", "--no-first-run",
		"--remote-debugging-pipe", "--user-data-dir="+t.TempDir(),
		"--disable-back-forward-cache", // so that Back loads a page, as it does after a while
		// These keep it off the network.
		"--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic")
	if os.Geteuid() == 0 { // Chromium does not start as root with its sandbox
		cmd.Args = append(cmd.Args, "--no-sandbox")
	}
	theirCommands, commands, err := os.Pipe()
	must(t, err)
	replies, theirReplies, err := os.Pipe()
	must(t, err)
	cmd.ExtraFiles = []*os.File{theirCommands, theirReplies}
	must(t, cmd.Start())
	must(t, theirCommands.Close())
	must(t, theirReplies.Close())
	t.Cleanup(func() {
		must(t, commands.Close()) // which ends the browser
		_ = cmd.Wait()            // how it ends says nothing of the page
		must(t, replies.Close())
	})

	b := &Browser{commands: commands, replies: replies, reader: bufio.NewReader(replies)}
	var tab struct{ TargetID, SessionID string }
	must(t, json.Unmarshal(b.Call(t, "Target.createTarget", Params{"url": "about:blank"}), &tab))
	must(t, json.Unmarshal(b.Call(t, "Target.attachToTarget", Params{"targetId": tab.TargetID, "flatten": true}), &tab))
	b.session = tab.SessionID
	b.Call(t, "Page.enable", nil)
	b.Call(t, "Runtime.enable", nil)
	b.Call(t, "Emulation.setFocusEmulationEnabled", Params{"enabled": true})
	return b
}

// Params holds the parameters of a command of the DevTools protocol.
type Params map[string]any

// Call runs a command and returns its result.
func (b *Browser) Call(t testing.TB, method string, params Params) json.RawMessage {
	t.Helper()
	b.lastID++
	command, err := json.Marshal(struct {
		ID      int    `json:"id"`
		Session string `json:"sessionId,omitempty"`
		Method  string `json:"method"`
		Params  Params `json:"params,omitempty"`
	}{b.lastID, b.session, method, params})
	must(t, err)
	_, err = b.commands.Write(append(command, 0))
	must(t, err)
	for {
		if id, result := b.receive(t); id == b.lastID {
			return result
		}
	}
}

// receive reads one message. An exception in the page fails the test.
func (b *Browser) receive(t testing.TB) (id int, result json.RawMessage) {
	t.Helper()
	must(t, b.replies.SetReadDeadline(time.Now().Add(browserPatience)))
	text, err := b.reader.ReadBytes(0)
	must(t, err)
	var message struct {
		ID            int
		Method        string
		Result, Error json.RawMessage
	}
	must(t, json.Unmarshal(text[:len(text)-1], &message))
	if message.Error != nil || message.Method == "Runtime.exceptionThrown" {
		t.Fatalf("the browser says: %.1000s", text)
	}
	b.loaded = b.loaded || message.Method == "Page.loadEventFired"
	return message.ID, message.Result
}

// Load runs a command that loads a page, and waits until it has.
func (b *Browser) Load(t testing.TB, method string, params Params) {
	t.Helper()
	b.loaded = false
	b.Call(t, method, params)
	for !b.loaded {
		b.receive(t)
	}
}

// Open loads a page from a new file, at a fragment such as "#top", in a window of a width in pixels.
func (b *Browser) Open(t testing.TB, page, fragment string, width int) {
	t.Helper()
	file := url.URL{Scheme: "file", Path: filepath.ToSlash(WriteTemp(t, "page.html", []byte(page)))}
	b.Call(t, "Emulation.setDeviceMetricsOverride", Params{"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": false})
	b.Load(t, "Page.navigate", Params{"url": file.String() + fragment})
}

// Eval stores the value of a JavaScript expression in result. It awaits a promise.
func (b *Browser) Eval(t testing.TB, expression string, result any) {
	t.Helper()
	reply := struct {
		Result           struct{ Value any }
		ExceptionDetails json.RawMessage
	}{Result: struct{ Value any }{result}}
	params := Params{"expression": expression, "returnByValue": true, "awaitPromise": true}
	must(t, json.Unmarshal(b.Call(t, "Runtime.evaluate", params), &reply))
	if reply.ExceptionDetails != nil {
		t.Fatalf("%s: %s", expression, reply.ExceptionDetails)
	}
}
