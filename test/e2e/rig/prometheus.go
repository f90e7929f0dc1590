package rig

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	promapi "github.com/prometheus/client_golang/api"
	promv1 "github.com/prometheus/client_golang/api/prometheus/v1"
	"github.com/prometheus/common/model"
	"sigs.k8s.io/yaml"
)

// Prometheus is a real one, which runs until the test ends.
type Prometheus struct {
	URL string

	cluster *Cluster
	api     promv1.API
}

// Prometheus starts one that scrapes some addresses, giving their series the labels, and evaluates some groups of
// rules. It does both every second, and its alerts fire without waiting out their "for".
func (c *Cluster) Prometheus(groups []any, labels map[string]string, targets ...string) *Prometheus {
	c.t.Helper()
	type fields = map[string]any
	for _, group := range groups {
		delete(group.(fields), "interval")
		for _, rule := range group.(fields)["rules"].([]any) {
			delete(rule.(fields), "for")
		}
	}
	dir, address := c.t.TempDir(), c.FreeAddress()
	for name, content := range map[string]fields{
		"rules.yaml": {"groups": groups},
		"config.yaml": {
			"global":     fields{"scrape_interval": "1s", "evaluation_interval": "1s"},
			"rule_files": []string{"rules.yaml"},
			"scrape_configs": []fields{{
				"job_name": "test", "honor_labels": true, "static_configs": []fields{{"targets": targets, "labels": labels}},
			}},
		},
	} {
		text, err := yaml.Marshal(content)
		c.must(errors.Join(err, os.WriteFile(filepath.Join(dir, name), text, 0o600)))
	}
	c.Start(Command{Name: "prometheus", Program: Program(c.t, "prometheus"), Args: []string{
		"--config.file=" + filepath.Join(dir, "config.yaml"), "--storage.tsdb.path=" + filepath.Join(dir, "data"),
		"--web.listen-address=" + address, "--log.level=error",
	}})
	p := &Prometheus{URL: "http://" + address, cluster: c}
	client, err := promapi.NewClient(promapi.Config{Address: p.URL})
	c.must(err)
	p.api = promv1.NewAPI(client)
	p.Wait(fmt.Sprintf("count(up == 1) == %d", len(targets)))
	return p
}

// Query returns the series that a query gives now.
func (p *Prometheus) Query(query string) (model.Vector, error) {
	result, _, err := p.api.Query(p.cluster.ctx, query, time.Time{})
	vector, _ := result.(model.Vector)
	return vector, err
}

// Wait waits until a query gives some series.
func (p *Prometheus) Wait(query string) {
	p.cluster.t.Helper()
	p.cluster.Eventually("a result of "+query, func() error {
		vector, err := p.Query(query)
		return errors.Join(err, Equal(len(vector) > 0, true))
	})
}

// Fires waits until each of some alerts is firing.
func (p *Prometheus) Fires(alerts ...string) {
	p.cluster.t.Helper()
	for _, name := range alerts {
		p.Wait(fmt.Sprintf(`ALERTS{alertstate="firing",alertname=%q}`, name))
	}
}
