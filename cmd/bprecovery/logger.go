package main

import (
	"io"
	"log/slog"
	"slices"
	"strings"
	"time"

	sdklog "go.temporal.io/sdk/log"
	"go.uber.org/zap"
	"go.uber.org/zap/exp/zapslog"
	"go.uber.org/zap/zapcore"

	"github.com/bprecovery/bprecovery/internal/plain"
)

func newLogger(w io.Writer, json, verbose bool) *zap.Logger {
	layout := zapcore.EncoderConfig{
		TimeKey: "time", LevelKey: "level", MessageKey: "message", ConsoleSeparator: " ",
		EncodeTime: zapcore.ISO8601TimeEncoder, EncodeLevel: zapcore.CapitalLevelEncoder, EncodeDuration: zapcore.StringDurationEncoder,
	}
	encoder, lines := zapcore.NewConsoleEncoder(layout), escapedLines{w, plain.Terminal}
	if json {
		encoder, lines.escape = zapcore.NewJSONEncoder(layout), escapeJSON
	}
	level := zap.InfoLevel
	if verbose {
		level = zap.DebugLevel
	}
	return zap.New(zapcore.NewCore(encoder, zapcore.AddSync(lines), level))
}

// escapedLines takes one log line in each Write.
type escapedLines struct {
	to     io.Writer
	escape func(string) string
}

func (e escapedLines) Write(line []byte) (int, error) {
	_, err := io.WriteString(e.to, e.escape(strings.TrimSuffix(string(line), "\n"))+"\n")
	return len(line), err
}

// sdkLogger carries the lines of the SDK and of the workflows. With passes it
// keeps the line that ends each pass, for a command that prints no report.
func (a *app) sdkLogger(passes bool) sdklog.Logger {
	core := a.log.Core()
	if !a.verbose {
		// During an outage every poller says the same thing again and again.
		core = sdkFilter{Core: core, passes: passes, sampled: zapcore.NewSamplerWithOptions(core, time.Minute, 1, 0)}
	}
	return sdklog.NewStructuredLogger(slog.New(zapslog.NewHandler(core)))
}

// sdkFilter keeps what an operator can act on.
type sdkFilter struct {
	zapcore.Core
	sampled zapcore.Core
	passes  bool
}

func (f sdkFilter) With(fields []zapcore.Field) zapcore.Core {
	fields = slices.DeleteFunc(slices.Clone(fields), func(field zapcore.Field) bool { return field.Key != "WorkflowID" })
	return sdkFilter{Core: f.Core.With(fields), sampled: f.sampled.With(fields), passes: f.passes}
}

func (f sdkFilter) Check(entry zapcore.Entry, checked *zapcore.CheckedEntry) *zapcore.CheckedEntry {
	switch {
	case entry.Message == "pass ended" && f.passes:
		return f.Core.Check(entry, checked)
	// An activity's error is how it asks for a retry. The activities log what lies behind it.
	case entry.Level < zap.WarnLevel, entry.Message == "Activity error.":
		return checked
	}
	return f.sampled.Check(entry, checked)
}
