package embedded

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"sync/atomic"

	"go.temporal.io/server/common/log/tag"
	"go.uber.org/zap"
)

// fatalLogger is the server's logger. It drops all but fatal messages: even a
// clean start and stop log errors that mean nothing to a user.
type fatalLogger struct {
	logger   *zap.Logger
	catching atomic.Bool
	// serving ends when the server is told to stop.
	serving context.Context
}

// fatalError is a fatal message on its way from Fatal to catch.
type fatalError struct{ error }

func (*fatalLogger) Debug(string, ...tag.Tag)  {}
func (*fatalLogger) Info(string, ...tag.Tag)   {}
func (*fatalLogger) Warn(string, ...tag.Tag)   {}
func (*fatalLogger) Error(string, ...tag.Tag)  {}
func (*fatalLogger) DPanic(string, ...tag.Tag) {}

func (*fatalLogger) Panic(message string, tags ...tag.Tag) { panic(errorOf(message, tags)) }

// Fatal must not return: the server goes on as if what failed had worked.
func (l *fatalLogger) Fatal(message string, tags ...tag.Tag) {
	err := errorOf(message, tags)
	if l.catching.Load() {
		panic(fatalError{err})
	}
	if l.serving.Err() != nil {
		// A part of the server that was still starting found the others gone.
		runtime.Goexit()
	}
	const failed = "the embedded Temporal server failed"
	if l.logger.Core().Enabled(zap.ErrorLevel) {
		l.logger.Error(failed, zap.Error(err))
		_ = l.logger.Sync()
	} else {
		fmt.Fprintf(os.Stderr, "%s: %v\n", failed, err)
	}
	os.Exit(1)
}

// catch runs build, which starts no goroutine that logs, and returns a fatal
// message as its error. That is how the server reports a busy port.
func (l *fatalLogger) catch(build func() error) (err error) {
	l.catching.Store(true)
	defer func() {
		l.catching.Store(false)
		switch cause := recover().(type) {
		case nil:
		case fatalError:
			err = cause.error
		default:
			panic(cause)
		}
	}()
	return build()
}

func errorOf(message string, tags []tag.Tag) error {
	for _, t := range tags {
		if zapTag, ok := t.(tag.ZapTag); ok {
			if cause, ok := zapTag.Field().Interface.(error); ok {
				return fmt.Errorf("%s: %w", message, cause)
			}
		}
	}
	return errors.New(message)
}
