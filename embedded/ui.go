package embedded

import (
	"io"
	"io/fs"
	"log"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/labstack/echo/v4"
	"github.com/labstack/echo/v4/middleware"
	uiconfig "github.com/temporalio/ui-server/v2/server/config"
	"github.com/temporalio/ui-server/v2/server/route"
	"github.com/temporalio/ui-server/v2/ui"
)

// newUI puts Temporal's Web UI together from its routes. Its own server would
// exit the process on a busy port, and has no place for a check of Host.
func newUI(frontend string) (*http.Server, error) {
	settings, err := uiconfig.NewConfigProviderWithRefresh(&uiconfig.Config{
		TemporalGRPCAddress: frontend,
		EnableUI:            true,
		DefaultNamespace:    namespace,
		DisableNewsFetch:    true,
	})
	if err != nil {
		return nil, err
	}
	assets, err := ui.Assets()
	if err != nil {
		return nil, err
	}
	if assets, err = fs.Sub(assets, "local"); err != nil {
		return nil, err
	}

	router := echo.New()
	router.Logger.SetOutput(io.Discard)
	router.Use(middleware.Secure(), keepRequestsLocal)
	route.SetHealthRoute(router)
	route.SetRenderRoute(router, "/")
	if err := route.SetAPIRoutes(router, settings, nil); err != nil {
		return nil, err
	}
	if err := route.SetUIRoutes(router, "", assets, settings); err != nil {
		return nil, err
	}
	// With no CORS header a page from elsewhere can read no answer, and this
	// refuses the writes that it could send without reading one.
	handler := onlyLoopbackNames(http.NewCrossOriginProtection().Handler(router))
	return &http.Server{Handler: handler, ReadHeaderTimeout: 10 * time.Second, ErrorLog: log.New(io.Discard, "", 0)}, nil
}

// onlyLoopbackNames stops DNS rebinding, where a site points its own name at
// loopback to count as our origin. Any port passes, for SSH tunnels.
func onlyLoopbackNames(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		name := strings.ToLower((&url.URL{Host: r.Host}).Hostname())
		if !slices.Contains([]string{loopbackIP, "localhost", "::1"}, name) {
			http.Error(w, "This Web UI answers only as 127.0.0.1 or localhost.", http.StatusForbidden)
			return
		}
		next.ServeHTTP(w, r)
	})
}

// keepRequestsLocal has the browser fetch nothing from other machines, whatever
// the UI or a workflow's Markdown asks for. A local codec server still works.
func keepRequestsLocal(next echo.HandlerFunc) echo.HandlerFunc {
	const policy = "default-src 'self' 'unsafe-inline' 'unsafe-eval' data: blob: http://127.0.0.1:* http://localhost:*"
	return func(c echo.Context) error {
		// The routes set policies of their own, and a browser obeys all that it gets.
		c.Response().Before(func() { c.Response().Header().Add(echo.HeaderContentSecurityPolicy, policy) })
		return next(c)
	}
}
