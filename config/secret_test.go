package config

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
)

func TestSecretsDoNotPrint(t *testing.T) {
	c := files{}.mustLoad(t, []string{"TEMPORAL_API_KEY=hunter2"}, "sql.url=postgres://app:hunter2@db/shop", "token=hunter2",
		"endpoints=http://hunter2@a/x,http://b/y?key=hunter2", "process.a.token=hunter2")
	for _, v := range []any{c, *c, c.SQL, c.DefaultTarget, c.Targets, c.TemporalEnv, c.Values()} {
		encoded, err := json.Marshal(v)
		equal(t, err, nil)
		if shown := fmt.Sprintf("%v %+[1]v %#[1]v %[1]s %[1]q %[1]d %s", v, encoded); strings.Contains(shown, "hunter2") {
			t.Errorf("a secret shows in %s", shown)
		}
	}
	equal(t, valueOf(c, "endpoints").Value, "http://****@a/x,http://b/y?****")
	equal(t, URLs{"https://a/resume-unfinished-orders/hunter2hunter2hunter2"}.String(), "https://a/resume-unfinished-orders/****")
	equal(t, c.SQL.URL.Reveal(), "postgres://app:hunter2@db/shop")
}

func TestDatabaseURLsAreMasked(t *testing.T) {
	for url, want := range map[string]string{
		"postgres://app:pw@db:5432/shop?sslmode=require":   "postgres://app:****@db:5432/shop?sslmode=require",
		"postgres://app@db/shop?sslmode=on&PassWord=a&b=c": "postgres://app@db/shop?sslmode=on&****",
		"postgres://app:p/w@x@db/shop":                     "postgres://app:****@db/shop",
		"postgres://app:p?w@db/shop":                       "postgres://****",
		"postgres://db:5432/shop?password=p@w":             "postgres://****",
		"mysql://db/shop;password=pw":                      "mysql://db/shop;****",
		"postgres://app:pw/shop":                           "postgres://****",
		"postgres://a:1,b:2/shop":                          "postgres://a:1,b:2/shop",
		"sqlite:my data/a.db":                              "sqlite:my data/a.db",
		"sqlite:a.db?_pragma=key(pw)":                      "sqlite:a.db?****",
	} {
		equal(t, maskDatabaseURL(url), want)
	}
}

func FuzzMask(f *testing.F) {
	f.Add("a@b", "/c?d")
	f.Fuzz(func(t *testing.T, before, after string) {
		password := before + "hunter2" + after
		for _, url := range []string{"postgres://app:" + password + "@db/shop", "postgres://db/shop?password=" + password} {
			if shown := maskURL(url, true) + maskURL(url, false); strings.Contains(shown, "hunter2") {
				t.Errorf("%s shows as %s", url, shown)
			}
		}
	})
}
