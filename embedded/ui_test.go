package embedded_test

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/bprecovery/bprecovery/embedded"
)

func get(t *testing.T, url string) (int, string) {
	t.Helper()
	status, _, body := send(t, http.MethodGet, url, nil)
	return status, body
}

func send(t *testing.T, method, url string, headers map[string]string) (int, http.Header, string) {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), method, url, strings.NewReader("{}"))
	check(t, err)
	for name, value := range headers {
		request.Header.Set(name, value)
	}
	request.Host = headers["Host"]
	response, err := http.DefaultClient.Do(request)
	check(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	check(t, err)
	return response.StatusCode, response.Header, string(body)
}

func TestOnlyTheWebUIsOwnPagesDriveIt(t *testing.T) {
	server := start(t, embedded.Options{DataDir: t.TempDir()})
	leaveWorkflow(t, dial(t, server.Address))
	workflow := server.UIURL + "/api/v1/namespaces/default/workflows/left"
	signal := workflow + "/signal/hello"

	type headers = map[string]string
	for _, c := range []struct {
		name, method, url string
		headers           headers
		want              int
	}{
		{"the page", "GET", server.UIURL, nil, 200},
		{"a read through a tunnel", "GET", workflow, headers{"Host": "localhost:9"}, 200},
		{"its own write", "POST", signal, headers{"Origin": server.UIURL, "Sec-Fetch-Site": "same-origin"}, 200},
		{"a write from another site", "POST", signal, headers{"Origin": "http://other.test", "Sec-Fetch-Site": "cross-site"}, 403},
		{"a write from another port", "POST", signal, headers{"Origin": "http://127.0.0.1:9", "Sec-Fetch-Site": "same-site"}, 403},
		{"a write from an old browser", "POST", signal, headers{"Origin": "http://other.test"}, 403},
		{"a read from another site, which gets no CORS header", "GET", workflow, headers{"Origin": "http://other.test"}, 200},
		{"a read under another name", "GET", workflow, headers{"Host": "localhost.other.test"}, 403},
		{"a write under another name", "POST", signal, headers{"Host": "other.test", "Sec-Fetch-Site": "same-origin"}, 403},
	} {
		status, header, body := send(t, c.method, c.url, c.headers)
		if status != c.want || header.Get("Access-Control-Allow-Origin") != "" {
			t.Errorf("%s: status %d, want %d; %v %.100s", c.name, status, c.want, header, body)
		}
	}

	_, header, _ := send(t, "GET", server.UIURL, nil)
	if policies := strings.Join(header.Values("Content-Security-Policy"), "\n"); !strings.Contains(policies, "default-src 'self'") {
		t.Errorf("the page may fetch from anywhere: %s", policies)
	}
	if header.Get("X-Frame-Options") != "SAMEORIGIN" {
		t.Error("another site may frame the page")
	}
	if _, settings := get(t, server.UIURL+"/api/v1/settings"); !strings.Contains(settings, `"DisableNewsFetch":true`) || !strings.Contains(settings, `"NotifyOnNewVersion":false`) {
		t.Errorf("the UI would look for news: %s", settings)
	}
}
