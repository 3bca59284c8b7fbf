package tests

import (
	"crypto/rand"
	"errors"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v4"

	"github.com/bprecovery/bprecovery/internal/testbed"
)

func TestPluginExampleRecoversInAModuleOfItsOwn(t *testing.T) {
	t.Parallel()
	p := newProject(t, testbed.Postgres(t))
	p.seed(3, order{Status: "placed"})
	p.seed(2, order{Status: "reserved", Live: true})

	root, err := filepath.Abs(checkout)
	must(t, err)
	const module = "github.com/bprecovery/bprecovery"
	p.write("main.go", readText(t, root, "examples/plugin/main.go"))
	p.write("go.sum", readText(t, root, "go.sum"))
	runTool(t, p.dir, nil, "go", "mod", "init", "example.com/shop")
	runTool(t, p.dir, nil, "go", "mod", "edit", "-require="+module+"@v0.0.0", "-replace="+module+"="+root)
	runTool(t, p.dir, nil, "go", "build", "-mod=mod", "-buildvcs=false", "-ldflags=-w", "-o", "shop")

	operator := *p
	p.binary, p.env = filepath.Join(p.dir, "shop"), append(p.env, "DATABASE_URL="+p.db.URL)
	shop := p.start()
	eventually(t, "the orphans are done", func() bool { return p.count("status = 'done'") == 3 })
	// The command finds the plugin by the source alone.
	wantEqual(t, "listed by the next pass", operator.want(0, "trigger", "--wait", "--json").report().Listed, 0)
	shop.signal(os.Interrupt)
	finished := captures(`finished order (\d+)`, shop.wait().want(0).stdout)
	slices.Sort(finished)
	wantEqual(t, "finished", strings.Join(finished, " "), "1 2 3")
}

func deployExample(t testing.TB, name string) string {
	t.Helper()
	return readText(t, checkout, "examples", "deploy", name)
}

// startAsDeployed runs a worker with an example's arguments and settings, in which the project's folder stands for
// /etc/bprecovery. It returns the URL of its metrics once it has recovered some orphans.
func startAsDeployed(t *testing.T, args []string, settings string) string {
	p := newProject(t, testbed.SQLite(t))
	ids := p.seed(3, order{Status: "placed"})
	p.write("bprecovery.properties", p.localize(settings))
	p.write(".env", "BPRECOVERY_SQL_URL="+p.db.URL+"\nBPRECOVERY_NAME="+rand.Text()) // the server is shared
	args[slices.Index(args, "/etc/bprecovery")] = p.dir
	first := p.start(args...)
	eventually(t, "the first pass has its report", func() bool { return p.status().LastReport != nil })
	first.stop()
	p.service.wantCalledOnce(ids)

	// Gauges are read as a worker starts, so this one has those of the last pass at once.
	p.seed(1, order{Status: "placed"})
	running := p.start(args...)
	running.awaitLog("1 resumed")
	return "http://" + captures(`(127\.0\.0\.1:\d+)`, running.stderr.String())[0]
}

func TestSystemdExampleServesTheMetricsOfTheManualAndTheAlerts(t *testing.T) {
	t.Parallel()
	args := strings.Fields(captures(`(?m)^ExecStart=/usr/local/bin/bprecovery (.*)`, deployExample(t, "bprecovery.service"))[0])
	url := startAsDeployed(t, args, deployExample(t, "bprecovery.properties"))
	var served []string
	eventually(t, "the gauges are read", func() bool {
		_, text := httpGet(t, url+"/metrics")
		served = captures(`# TYPE (bprecovery_\w+)`, text)
		return slices.Contains(served, "bprecovery_failed_events") && slices.Contains(served, "bprecovery_last_sweep_timestamp_seconds")
	})
	documented := captures("(?m)^\\| `(bprecovery_\\w+)`", readPage(t, "docs/deployment.md").prose)
	slices.Sort(documented)
	wantEqual(t, "the metrics of docs/deployment.md", strings.Join(documented, " "), strings.Join(served, " "))

	var alerts struct {
		Groups []struct {
			Rules []struct{ Alert, Expr string }
		}
	}
	must(t, yaml.Unmarshal([]byte(deployExample(t, "alerts.yaml")), &alerts))
	for _, rule := range alerts.Groups[0].Rules {
		used := captures(`(bprecovery_\w+)`, rule.Expr)
		if len(used) == 0 || slices.ContainsFunc(used, func(name string) bool { return !slices.Contains(served, name) }) {
			t.Errorf("the alert %s uses %q, and a worker serves %q", rule.Alert, used, served)
		}
	}
}

func TestKubernetesExampleAnswersItsProbes(t *testing.T) {
	t.Parallel()
	type probe struct {
		Get struct{ Path string } `yaml:"httpGet"`
	}
	// Each document of the file fills its own part.
	var objects struct {
		Data map[string]string
		Spec struct {
			Template struct {
				Spec struct {
					Containers []struct {
						Args  []string
						Ports []struct {
							Number string `yaml:"containerPort"`
						}
						Liveness  probe `yaml:"livenessProbe"`
						Readiness probe `yaml:"readinessProbe"`
					}
				}
			}
		}
	}
	for decoder := yaml.NewDecoder(strings.NewReader(deployExample(t, "kubernetes.yaml"))); ; {
		err := decoder.Decode(&objects)
		if errors.Is(err, io.EOF) {
			break
		}
		must(t, err)
	}
	container, settings := objects.Spec.Template.Spec.Containers[0], objects.Data["bprecovery.properties"]
	wantText(t, settings, "metricsAddress=:"+container.Ports[0].Number+"\n")
	url := startAsDeployed(t, container.Args, settings)
	for _, probe := range []probe{container.Liveness, container.Readiness} {
		eventually(t, probe.Get.Path+" answers", func() bool {
			status, _ := httpGet(t, url+probe.Get.Path)
			return status == http.StatusOK
		})
	}
}
