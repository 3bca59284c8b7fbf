package embedded

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"go.temporal.io/server/common/testing/freeport"
	"go.uber.org/zap"
)

// instance is the server and its Web UI, running in this process.
type instance struct {
	dir      *dataDir
	ports    ports
	services *services
	ui       *http.Server
}

// run starts an instance in a folder that this program owns.
func run(ctx context.Context, dir *dataDir, wanted ports, logger *zap.Logger) (_ *instance, err error) {
	uiListener, err := wanted.listenForUI()
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			_ = uiListener.Close()
		}
	}()
	i := &instance{dir: dir, ports: ports{Frontend: wanted.Frontend, UI: portOf(uiListener)}}
	if i.ports.Frontend == 0 {
		i.ports.Frontend = freeport.MustGetFreePort()
	}

	persistence, err := prepareStorage(ctx, dir)
	if err != nil {
		return nil, err
	}
	if i.services, err = startServices(ctx, persistence, i.ports.Frontend, logger); err != nil {
		return nil, err
	}
	// The UI dials at once, and would back off from a frontend that is not there yet.
	if i.ui, err = newUI(loopback(i.ports.Frontend)); err != nil {
		return nil, errors.Join(fmt.Errorf("setting up the Temporal Web UI: %w", err), i.services.stop())
	}
	go func() { _ = i.ui.Serve(uiListener) }()
	if err := dir.publish(i.ports); err != nil {
		return nil, errors.Join(err, i.stop())
	}
	return i, nil
}

func (i *instance) stop() error {
	return errors.Join(i.dir.withdraw(), i.ui.Close(), i.services.stop())
}
