package targets

import (
	"context"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/bprecovery/bprecovery/internal/httpsyntax"
	"github.com/bprecovery/bprecovery/process"
)

// HTTPOptions describe an HTTP target.
type HTTPOptions struct {
	// Endpoints are the URL and then its alternates. At least one is required.
	// A user and password in a URL are sent as basic authentication.
	Endpoints []string
	// Token is sent to every endpoint as a bearer token. Default: none.
	Token string
	// TLS serves https endpoints, for private roots or a client certificate.
	// Default: the system's roots.
	TLS *tls.Config
}

// HTTP is a target that posts each call, as JSON, to a service.
type HTTP struct {
	endpoints []endpoint
	transport *http.Transport
}

type endpoint struct {
	// name is for errors. It holds no path, since some services keep a secret there.
	name          string
	url           *url.URL
	authorization string
	secrets       secrets
}

// NewHTTP checks the options and connects to nothing. Its error is a *process.SettingError.
func NewHTTP(options HTTPOptions) (*HTTP, error) {
	if len(options.Endpoints) == 0 {
		return nil, &process.SettingError{Key: "endpoints", Problem: "is empty: give at least one URL"}
	}
	if err := httpsyntax.Token(options.Token); err != nil {
		return nil, &process.SettingError{Key: "token", Problem: "cannot go into a header: " + err.Error()}
	}
	h := &HTTP{transport: newTransport(options.TLS)}
	for i, text := range options.Endpoints {
		e, err := newEndpoint(i+1, text, options.Token)
		if err != nil {
			return nil, err
		}
		h.endpoints = append(h.endpoints, e)
	}
	return h, nil
}

func newEndpoint(number int, text, token string) (endpoint, error) {
	u, err := httpsyntax.Endpoint(number, strings.TrimSpace(text))
	if err != nil {
		return endpoint{}, &process.SettingError{Key: "endpoints", Problem: "has a URL that cannot be used: " + err.Error()}
	}
	e := endpoint{name: fmt.Sprintf("endpoint %d (%s)", number, u.Host), url: u}
	credential := token
	password, _ := u.User.Password()
	switch {
	case u.User != nil && token != "":
		return endpoint{}, &process.SettingError{Key: "token", Problem: fmt.Sprintf(
			"cannot be sent to endpoint %d, whose URL has a user of its own: remove the user, or give that type an empty token", number)}
	case u.User != nil:
		credential = base64.StdEncoding.EncodeToString([]byte(u.User.Username() + ":" + password))
		e.authorization = "Basic " + credential
		if password == "" {
			password = u.User.Username()
		}
	case token != "":
		e.authorization = "Bearer " + token
	}
	e.secrets = newSecrets(u, credential, password)
	u.User = nil
	return e, nil
}

// Call posts to the endpoint whose turn it is by the attempt's number, and to
// the following ones for as long as they turn the call away. Its error is a *process.Fault.
func (h *HTTP) Call(ctx context.Context, call process.Call) error {
	body, err := newBody(call)
	if err != nil {
		return err
	}
	count := len(h.endpoints)
	first := max(call.Attempt-1, 0) % count
	away := &process.Fault{Kind: process.FaultUnreachable, Code: codeNoConnection}
	for i := range count {
		fault := h.post(ctx, h.endpoints[(first+i)%count], call.IdempotencyKey, body, connectBudget(ctx, count-i))
		if fault == nil {
			return nil
		}
		if fault.Kind == process.FaultTurnedAway {
			away.Kind, away.Code = fault.Kind, fault.Code
			away.RetryAfter = max(away.RetryAfter, fault.RetryAfter)
		} else if fault.Kind != process.FaultUnreachable {
			return fault
		}
		away.Err = errors.Join(away.Err, fault.Err)
		if ctx.Err() != nil || call.AtMostOnce && fault.Kind == process.FaultTurnedAway {
			break
		}
	}
	return away
}

// connectBudget leaves the alternates their share of a short time-out.
func connectBudget(ctx context.Context, endpointsLeft int) time.Duration {
	if deadline, ok := ctx.Deadline(); ok {
		return min(connectTimeout, time.Until(deadline)/time.Duration(endpointsLeft))
	}
	return connectTimeout
}

// post lets the request reach one endpoint at most once.
func (h *HTTP) post(ctx context.Context, e endpoint, key string, body body, connectWithin time.Duration) *process.Fault {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	for {
		request := &http.Request{Method: http.MethodPost, URL: e.url, Header: http.Header{
			"Content-Type":    {"application/json"},
			"Idempotency-Key": {key},
			"User-Agent":      {"bprecovery"},
		}}
		if e.authorization != "" {
			request.Header.Set("Authorization", e.authorization)
		}
		// GetBody stays nil: with it, net/http would silently send a request that
		// has an Idempotency-Key again when a kept connection breaks.
		request.Body, request.ContentLength = body.open()

		watch := watchDelivery(connectWithin, cancel)
		response, err := h.transport.RoundTrip(request.WithContext(watch.trace(ctx))) //nolint:bodyclose // judge closes it
		watch.connecting.Stop()
		if err == nil {
			return e.judge(response, cancel)
		}
		sent := watch.sent()
		if !sent && watch.reused && ctx.Err() == nil {
			continue // a kept connection had gone stale, and is now used up
		}
		return e.broken(ctx, err, sent)
	}
}

// Close releases the idle connections. They also close by themselves within seconds.
func (h *HTTP) Close() error {
	h.transport.CloseIdleConnections()
	return nil
}
