package config

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/bprecovery/bprecovery/process"
)

const (
	savedOverrides = `bprecovery.numberOfThreads=20
#:ifdef ORACLE
jdbcService.oraclePool.password=hunter2${
jdbcService.oraclePool.url=&ORA_URL;
#:endif
noapp.dir=C:\users\new\u12
=hunter2
noapp.classes=a,\
    bprecovery.batchSize=99
batchSize=98
bprecovery.sql.unfinishedStates = new, \
    running
# a comment does not continue \
BPRecovery.process.Größe.level: manual
noapp.last=\`
	savedDotenv = `# comment
export BPRECOVERY_NUMBER_OF_THREADS=20 # twenty # threads
if [ -f x ]; then source y; fi
OTHER-NAME="hunter2 never closed
BPRECOVERY_SQL_UNFINISHED_STATES = "new, running"
KEY="-----BEGIN
BPRECOVERY_BATCH_SIZE=99
-----END"
OTHER=${UNDEFINED}
BPRECOVERY_PROCESS_GRÖßE_LEVEL='manual'`
)

func TestFilesLoadAsPeopleSaveThem(t *testing.T) {
	utf16 := func(order unicode.Endianness) func(string) string {
		return func(s string) string {
			encoded, _ := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(s)
			return encoded
		}
	}
	for name, save := range map[string]func(string) string{
		"clean":           func(s string) string { return s },
		"CRLF":            strings.NewReplacer("\n", "\r\n").Replace,
		"CR":              strings.NewReplacer("\n", "\r").Replace,
		"trailing spaces": strings.NewReplacer("\n", " \t\n").Replace,
		"BOM":             func(s string) string { return "\ufeff" + s },
		"Latin-1":         func(s string) string { return "other=caf\xe9\n" + s },
		"UTF-16LE":        utf16(unicode.LittleEndian),
		"UTF-16BE":        utf16(unicode.BigEndian),
	} {
		for file, content := range (files{overridesFile: savedOverrides, dotenvFile: savedDotenv}) {
			t.Run(name+"/"+file, func(t *testing.T) {
				c := files{file: save(content)}.mustLoad(t, nil)
				equal(t, c.Settings, process.Settings{NumberOfThreads: 20, Types: map[string]process.TypeSettings{"größe": {Level: process.LevelManual}}})
				equal(t, c.SQL.UnfinishedStates, []string{"new", "running"})
				equal(t, c.Warnings, nil)
			})
		}
	}
}

func TestAWindowsPathDoesNotSwallowASetting(t *testing.T) {
	c := files{overridesFile: "other.dir=C:\\hunter2\\\nbprecovery.batchSize=5"}.mustLoad(t, nil)
	equal(t, c.Settings.BatchSize, 5)
	equal(t, len(c.Warnings), 1)
}

func TestValuesArriveUnchanged(t *testing.T) {
	for _, test := range []struct{ file, line, want string }{
		{baseFile, `sql.where=a = '${b}' # c`, `a = '${b}' # c`},
		{baseFile, `sql.where=caf\u00e9 \\ a\:b`, `café \ a:b`},
		{dotenvFile, `BPRECOVERY_SQL_WHERE=pa$SWORD$1$(x)#y`, `pa$SWORD$1$(x)#y`},
		{dotenvFile, `BPRECOVERY_SQL_WHERE="pa$SWORD \${X} C:\data\\ \"b\""`, `pa$SWORD ${X} C:\data\ "b"`},
		{dotenvFile, `BPRECOVERY_SQL_WHERE='${X} \'`, `${X} \`},
		{dotenvFile, "BPRECOVERY_SQL_WHERE=\"a\n  b\\nc\" # d", "a\n  b\nc"},
		{dotenvFile, `BPRECOVERY_SQL_WHERE= # none`, ``},
		{dotenvFile, "A=a$B\nREAL=file\nBPRECOVERY_SQL_WHERE=${A}-${REAL}", `a$B-real`},
	} {
		equal(t, files{test.file: test.line}.mustLoad(t, []string{"REAL=real"}).SQL.Where, test.want)
	}
}

func TestAmbiguousFilesAreRefused(t *testing.T) {
	doubling := "A=hunter2\n" + strings.Repeat("A=${A}${A}\n", 64) + "BPRECOVERY_TOKEN=${A}"
	for _, test := range []struct{ file, content, key, words string }{
		{baseFile, `dataDir=C:\data`, "dataDir", "backslash"},
		{baseFile, `dataDir=C:\temp\new`, "dataDir", "write a path with /"},
		{baseFile, "dataDir=out\\\nbatchSize=5", "dataDir", "backslash"},
		{baseFile, `token=hunter2\u12`, "token", "bprecovery.properties:1"},
		{baseFile, "sql.table=caf\xe9", "sql.table", "UTF-8"},
		{baseFile, "hunter2hunter2", "a key", "bprecovery.properties:1"},
		{baseFile, strings.Repeat("#", maxFileBytes+1), baseFile, "4 MiB"},
		{overridesFile, "b\x00p\x00r\x00", overridesFile, "UTF-16"},
		{dotenvFile, "\nBPRECOVERY_TOKEN=\"hunter2\nOTHER=\"x\"", "BPRECOVERY_TOKEN", ".env:2"},
		{dotenvFile, "TEMPORAL_API_KEY=${hunter2}", "TEMPORAL_API_KEY", "single quotes"},
		{dotenvFile, doubling, "BPRECOVERY_TOKEN", "4 MiB"},
	} {
		_, err := files{test.file: test.content}.load(t, nil)
		wantProblem(t, err, test.key, test.words)
	}
}

func FuzzLoad(f *testing.F) {
	for _, seed := range []string{savedOverrides, savedDotenv, "process.a b.timeout=1d\nendpoints=http://a:b@c?d", "sql.url=sqlite:a\\u0041"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, content string) {
		for _, file := range []string{baseFile, overridesFile, dotenvFile} {
			c, err := files{file: content}.load(t, nil)
			if err != nil {
				if _, ok := errors.AsType[*process.SettingError](err); !ok {
					t.Fatalf("%s: %v is no SettingError", file, err)
				}
				continue
			}
			if err := Validate(c.Settings); err != nil {
				t.Fatalf("%s loaded, but %v", file, err)
			}
			equal(t, len(c.Values()) >= len(keys), true)
		}
	})
}

func FuzzOtherSoftwaresLines(f *testing.F) {
	for _, seed := range []string{`a=C:\users\`, `A="b`, "a=\xe9\\u1", "='"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, other string) {
		if lower := strings.ToLower(other); strings.Contains(lower, "bprecovery") || strings.Contains(lower, "temporal_") || strings.Contains(other, "\x00") {
			t.Skip("not another software's text")
		}
		c := files{
			overridesFile: fmt.Sprintf("#\n%s\nbprecovery.batchSize=5\n", other),
			dotenvFile:    fmt.Sprintf("#\n%s\nBPRECOVERY_NUMBER_OF_THREADS=20\n", other),
		}.mustLoad(t, nil)
		equal(t, c.Settings, process.Settings{BatchSize: 5, NumberOfThreads: 20})
	})
}
